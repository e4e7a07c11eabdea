#include "imputer/members/censored_gaps.h"

#include "linalg/packed.h"

namespace lingauss {

double CensoredGaps::condition(const BoundedRows& rows, Index row, std::span<const int> gaps,
                               const double* centre, double* filled, double* covariance,
                               TruncatedNormal* marginals) {
  // One cell at a time needs no damping, and a further sweep moves a mean by under a hundredth of its
  // deviation.
  constexpr int kSweeps = 3;
  // Of a cell's variance. A narrower interval would leave the covariance singular.
  constexpr double kLeastShare = 1e-6;
  const Index size = std::ssize(gaps);
  covariance_ = unpack_triangle(covariance, size);
  mean_.resize(size);
  for (Index a = 0; a < size; ++a) mean_[a] = centre[gaps[a]] + filled[gaps[a]];
  precisions_ = shifts_ = Vector::Zero(size);

  // The cell's posterior without its own pseudo-observation, cut at its limits.
  const auto tilted = [&](Index a) {
    const double precision =
        std::max(1 / covariance_(a, a) - precisions_[a], kLeastShare / covariance_(a, a));
    return TruncatedNormal{(mean_[a] / covariance_(a, a) - shifts_[a]) / precision, 1 / std::sqrt(precision),
                           rows.low(row, gaps[a]), rows.high(row, gaps[a])};
  };
  const auto censored = std::ranges::count_if(gaps, [&](int j) { return rows.is_censored(row, j); });
  double log_mass = 0;
  for (int sweep = 0; sweep < (censored > 1 ? kSweeps : 1); ++sweep) {
    for (Index a = 0; a < size; ++a) {
      if (!rows.is_censored(row, gaps[a])) continue;
      const TruncatedNormal cell = tilted(a);
      // In the first sweep, each limit is weighed given those before it.
      if (sweep == 0) log_mass += cell.log_mass();
      const double cavity = cell.deviation * cell.deviation;
      auto [mean, variance] = cell.moments();
      variance = std::clamp(variance, kLeastShare * cavity, cavity);
      precisions_[a] = 1 / variance - 1 / cavity;
      shifts_[a] = mean / variance - cell.mean / cavity;
      // The other gaps follow by their regression on this one.
      column_ = covariance_.row(a) / covariance_(a, a);
      const double change = variance - covariance_(a, a);
      mean_ += (mean - mean_[a]) * column_;
      for (Index b = 0; b < size; ++b) covariance_.row(b) += change * column_[b] * column_;
    }
  }
  for (Index a = 0; a < size; ++a) {
    marginals[a] = tilted(a);
    filled[gaps[a]] = mean_[a] - centre[gaps[a]];
  }
  pack_triangle(covariance_, covariance);
  return log_mass;
}

}  // namespace lingauss
