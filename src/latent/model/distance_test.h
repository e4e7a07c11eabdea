#pragma once

#include "latent/e_step/conditioning.h"
#include "lingauss/low_rank_gaussian.h"

namespace lingauss {

/// A new row's distances under an estimated model are longer than chi-square. Each of the two is a multiple
/// of an F variable, and Bartlett's (v + k / 2 - 1) log(1 + k F / v) brings F(k, v) back to chi-square.
class DistanceTest {
 public:
  explicit DistanceTest(const LowRankGaussian& model);

  /// For a row with so many observed cells. It is chi-square if the rows are Gaussian.
  [[nodiscard]] Distance distance(double t2, double spe, double cells) const;
  /// The T^2 of one or two components that this share of new rows stays within.
  [[nodiscard]] double t2_limit(Index components, double level) const;
  /// What a new row's squared residuals gain where each column's noise is an estimate of its own.
  [[nodiscard]] double own_noise_excess() const { return own_noise_excess_; }

 private:
  double rank_;
  double rows_;
  double noise_freedom_;
  double noise_shortfall_ = 1;
  double own_noise_excess_ = 1;
};

/// Each row's T^2 = z' cov(z)^-1 z, where z = E[z | y] has the covariance I - M^-1 over the rows.
Vector hotelling_t2(const LatentPosteriors& posteriors, Index rank);

}  // namespace lingauss
