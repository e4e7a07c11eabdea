#pragma once

#include <tuple>

#include "latent/covariance_pass.h"
#include "latent/e_step.h"
#include "latent/scatter_e_step.h"

namespace lingauss {

/// The passes of this folder that `unpack` must know.
using LatentPasses = std::tuple<CovariancePass, WideRowsPass, LatentEStep, ScatterEStep>;

}  // namespace lingauss
