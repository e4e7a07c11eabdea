#include "imputer/members/censored_gaps.h"

#include "base/simd.h"
#include "linalg/packed.h"

namespace lingauss {
namespace {

/// So many changes of the covariance share one pass over it.
constexpr Index kMostPending = 8;

}  // namespace

View<double> CensoredGaps::start(Index gaps) {
  size_ = gaps;
  const Index width = whole_lines(gaps);
  if (covariance_.cols() != width) {
    covariance_.resize(width, width);
    slopes_.resize(kMostPending, width);
  }
  covariance_.setZero();
  slopes_.setZero();
  changes_.setZero(kMostPending);
  return covariance_.topLeftCorner(gaps, gaps);
}

void CensoredGaps::move(Index a, double mean, double variance) {
  with_simd([&]<int Bytes>() {
    const Index size = size_;
    double* __restrict slopes = &slopes_(pending_, 0);
    std::copy_n(&covariance_(a, 0), a, slopes);
    for (Index b = a; b < size; ++b) slopes[b] = covariance_(b, a);
    const double scale = 1 / variances_[a];
    const double step = mean - means_[a];
    const double change = variance - variances_[a];
    double factors[kMostPending];
    for (Index k = 0; k < pending_; ++k) factors[k] = changes_[k] * slopes_(k, a);
    using V = Lanes<double, Bytes>;
    for (Index b = 0; b < size; b += Bytes / 8) {
      V own = *reinterpret_cast<V*>(slopes + b);
      for (Index k = 0; k < pending_; ++k) own += factors[k] * *reinterpret_cast<V*>(&slopes_(k, b));
      *reinterpret_cast<V*>(slopes + b) = own *= scale;
      *reinterpret_cast<V*>(&means_[b]) += step * own;
      *reinterpret_cast<V*>(&variances_[b]) += change * own * own;
    }
    changes_[pending_] = change;
  });
  if (++pending_ == kMostPending) apply_pending();
}

void CensoredGaps::apply_pending() {
  with_simd([&]<int Bytes>() {
    using V = Lanes<double, Bytes>;
    const Index size = size_;
    const Index width = covariance_.cols();
    const double* slopes = slopes_.data();
    for (Index b = 0; b < size; b += Bytes / 8) {
      V scaled[kMostPending];
#pragma GCC unroll 8
      for (Index k = 0; k < kMostPending; ++k)
        scaled[k] = changes_[k] * *reinterpret_cast<const V*>(slopes + k * width + b);
      double* target = &covariance_(b, b);
      for (Index a = b; a < size; ++a, target += width) {
        V sum = *reinterpret_cast<V*>(target);
#pragma GCC unroll 8
        for (Index k = 0; k < kMostPending; ++k) sum += slopes[k * width + a] * scaled[k];
        *reinterpret_cast<V*>(target) = sum;
      }
    }
  });
  changes_.setZero();
  pending_ = 0;
}

double CensoredGaps::condition(const BoundedRows& rows, Index row, std::span<const int> gaps,
                               const double* centre, double* filled, TruncatedNormal* marginals) {
  // One cell at a time needs no damping, and a further sweep moves a mean by under a hundredth of its
  // deviation.
  constexpr int kSweeps = 3;
  // Of a cell's variance. A narrower interval would leave the covariance singular.
  constexpr double kLeastShare = 1e-6;
  variances_ = covariance_.diagonal();
  means_.setZero(variances_.size());
  for (Index a = 0; a < size_; ++a) means_[a] = centre[gaps[a]] + filled[gaps[a]];
  precisions_ = shifts_ = Vector::Zero(size_);

  // The cell's posterior without its own pseudo-observation, cut at its limits.
  const auto tilted = [&](Index a) {
    const double precision = std::max(1 / variances_[a] - precisions_[a], kLeastShare / variances_[a]);
    return TruncatedNormal{(means_[a] / variances_[a] - shifts_[a]) / precision, 1 / std::sqrt(precision),
                           rows.low(row, gaps[a]), rows.high(row, gaps[a])};
  };
  const auto censored = std::ranges::count_if(gaps, [&](int j) { return rows.is_censored(row, j); });
  double log_mass = 0;
  for (int sweep = 0; sweep < (censored > 1 ? kSweeps : 1); ++sweep) {
    for (Index a = 0; a < size_; ++a) {
      if (!rows.is_censored(row, gaps[a])) continue;
      const TruncatedNormal cell = tilted(a);
      // In the first sweep, each limit is weighed given those before it.
      if (sweep == 0) log_mass += cell.log_mass();
      const double cavity = cell.deviation * cell.deviation;
      auto [mean, variance] = cell.moments();
      variance = std::clamp(variance, kLeastShare * cavity, cavity);
      precisions_[a] = 1 / variance - 1 / cavity;
      shifts_[a] = mean / variance - cell.mean / cavity;
      move(a, mean, variance);
    }
  }
  if (pending_ > 0) apply_pending();
  for (Index a = 0; a < size_; ++a) {
    marginals[a] = tilted(a);
    filled[gaps[a]] = means_[a] - centre[gaps[a]];
  }
  return log_mass;
}

}  // namespace lingauss
