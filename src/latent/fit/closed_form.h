#pragma once

#include "latent/e_step/factors.h"
#include "linalg/decompositions.h"

// The best models for complete rows with mean 0 and a known covariance S.

namespace lingauss {

/// PPCA within the span of the first `rank` of S's axes. `trace` is that of S.
LatentEstimate ppca_of_axes(const Spectrum& axes, double trace, Index rows, Index rank,
                            double least_noise = kNoiseFloor);

/// Factor analysis, from these uniquenesses. The likelihood is maximised over them alone, since the best
/// loadings follow from them.
LatentEstimate factor_analysis_of_covariance(const Matrix& covariance, Index rows, Index rank,
                                             const Vector& noise, StoppingRule stopping,
                                             const Execution& execution);

}  // namespace lingauss
