#pragma once

#include "latent/e_step/scatter_e_step.h"
#include "latent/fit/table.h"

// EM in which the gaps alone are missing data. The E-step gives the expected covariance, and the M-step is
// the fit of complete rows to it. This is the cheaper form where rows have few gaps beside the rank.

namespace lingauss {

/// Below this noise, the precision matrix leaves a likelihood too few digits to converge by.
inline constexpr double kLeastScatterNoise = 1e-7;

/// Such a model needs the latent form, which keeps its digits however small the noise is.
inline bool is_too_faint_for_scatter(const Factors& factors) {
  return factors.noise.minCoeff() < 2 * kLeastScatterNoise;
}

bool scatter_form_is_cheaper(const LatentTable& table, Index rank, NoiseModel noise);

/// The result of the E-step, in the coordinates where the model's mean is 0 and its noise is 1.
struct ExpectedScatter {
  /// I - W M^-1 W'
  Matrix precision;
  /// Of y, and of yy'.
  Vector mean;
  Matrix second_moment;
  /// The sum of log |C_oo| + y' C_oo^-1 y.
  double misfit = 0;
};

/// One pass. Any uncertainty must be the same for all columns, and none between the loadings and the mean.
ExpectedScatter scatter_e_step(const LatentTable& table, const Factors& factors);

/// The best model of this rank for a covariance. It has the mean of `nearby`, whose noises start the search.
Factors scatter_m_step(const LatentTable& table, const Matrix& covariance, const Factors& nearby, Index rank,
                       NoiseModel noise);

LatentEstimate fit_by_scatter_em(const LatentTable& table, const Factors& start, NoiseModel noise,
                                 StoppingRule stopping);

}  // namespace lingauss
