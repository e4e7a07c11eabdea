#pragma once

#include "lingauss/mixture.h"
#include "mixture/mixture_em.h"

namespace lingauss {

/// The best start that a sample of the problem's rows gives, with the clusters and the rank that `options`
/// leave open chosen by BIC.
MixtureFactors select_mixture(const MixtureProblem& problem, const MixtureOptions& options);

}  // namespace lingauss
