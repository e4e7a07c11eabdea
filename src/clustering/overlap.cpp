#include "clustering/overlap.h"

#include <cmath>

#include "base/parallel.h"

namespace lingauss {
namespace {

/// The `share` quantile, over the rows, of half the mean square of the difference to the nearest of the rows
/// at `lags` lags from `first_lag` on. It is 0 where there are no such pairs.
double semivariance(const Windows& windows, Index first_lag, Index lags, double share) {
  constexpr Index kMostRows = 1024;  // They fix a quantile to a few percent.
  const Index rows = windows.u.rows();
  std::vector<double> nearest;
  for (Index t = 0; t + first_lag < rows; t += tile_count(rows, kMostRows)) {
    double least = INFINITY;
    for (Index later = t + first_lag; later < std::min(rows, t + first_lag + lags); ++later) {
      if (windows.counts[t] * windows.counts[later] > 0)
        least = std::min(least, (windows.u.row(t) - windows.u.row(later)).squaredNorm());
    }
    if (std::isfinite(least)) nearest.push_back(least);
  }
  if (nearest.empty()) return 0;
  const auto quantile = nearest.begin() + std::lround(share * static_cast<double>(nearest.size() - 1));
  std::ranges::nth_element(nearest, quantile);
  return *quantile / static_cast<double>(2 * windows.u.cols());
}

}  // namespace

double window_overlap(const Windows& windows) {
  // The lower quartile passes over the pairs that a change of speaker parts.
  constexpr double kQuartile = 0.25;
  constexpr Index kMostOverlap = 64;
  const double step = semivariance(windows, 1, 1, kQuartile);
  if (!(step > 0)) return 1;
  double plateau = step;
  Index lag = 1;
  for (; lag < kMostOverlap; ++lag) {
    const double next = semivariance(windows, lag + 1, 1, kQuartile);
    // The few pairs of a short recording can hide one lag's growth, so once it has begun it may skip one.
    if (next - plateau <= step / 2 &&
        (lag == 1 || semivariance(windows, lag + 2, 1, kQuartile) - plateau <= step))
      break;
    plateau = next;
  }
  return std::clamp(plateau / step, 1.0, static_cast<double>(lag));
}

double within_speaker_variance(const Windows& windows, double overlap) {
  // One of the next eight is the same speaker's, for most rows of any conversation.
  constexpr Index kLags = 8;
  // Past a quarter of the recording, most pairs may span a change of speaker.
  const Index longest = std::max<Index>(windows.u.rows() / 4, 1);
  return semivariance(windows, std::min(static_cast<Index>(std::ceil(overlap)), longest), kLags, 0.5);
}

Vector independent_observations(const Windows& windows, std::span<const Index> labels, double overlap) {
  // n^2 / sum_st r_st, where the correlation r_st = max(0, 1 - |s - t| / overlap) is the audio they share.
  Vector counts = Vector::Zero(std::ranges::max(labels) + 1);
  Vector correlations = counts;
  const auto reach = static_cast<Index>(std::ceil(overlap));
  for (Index t = 0; t < std::ssize(labels); ++t) {
    counts[labels[t]] += windows.counts[t];
    for (Index lag = 0; lag < reach && lag <= t; ++lag) {
      if (labels[t - lag] != labels[t]) continue;
      correlations[labels[t]] += (lag == 0 ? 1 : 2) * (1 - static_cast<double>(lag) / overlap) *
                                 windows.counts[t] * windows.counts[t - lag];
    }
  }
  return counts.cwiseAbs2().cwiseQuotient(correlations.cwiseMax(1));
}

}  // namespace lingauss
