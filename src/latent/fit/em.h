#pragma once

#include "latent/e_step/e_step.h"
#include "latent/fit/table.h"

namespace lingauss {

/// Each column's w_j' M^-1 w_j for a complete row, from the whitened loadings.
Vector complete_leverages(const Matrix& whitened);

/// The E-step. It takes one pass, or none for complete rows whose covariance is known.
LatentStatistics e_step(const LatentTable& table, const Factors& factors);

/// A start from the leading axes of the table with its gaps filled by the means. With `scales`, those of the
/// table whose column j is multiplied by scales[j].
Factors spectral_start(LatentTable& table, Index rank, NoiseModel noise, std::uint64_t seed,
                       const Vector& scales = {});

/// A start from a fit of the same table at another rank, or the spectral one if that fit is of no help.
Factors start_near(const LatentEstimate* nearby, LatentTable& table, Index rank, NoiseModel noise,
                   std::uint64_t seed);

/// Maximises the likelihood of the observed cells, by the cheaper of the two forms of EM.
LatentEstimate fit_by_em(const LatentTable& table, const Factors& start, NoiseModel noise,
                         StoppingRule stopping);

/// The form that integrates z out for each row: parameter-expanded EM.
LatentEstimate fit_by_latent_em(const LatentTable& table, const Factors& start, NoiseModel noise,
                                StoppingRule stopping);

}  // namespace lingauss
