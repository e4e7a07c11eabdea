#pragma once

#include <tuple>

#include "latent/e_step/covariance_pass.h"
#include "latent/e_step/e_step.h"
#include "latent/e_step/scatter_e_step.h"

namespace lingauss {

/// The passes of this folder that `unpack` must know.
using LatentPasses = std::tuple<CovariancePass, WideRowsPass, LatentEStep, ScatterEStep>;

}  // namespace lingauss
