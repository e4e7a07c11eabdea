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
  constexpr Index kLeastObservations = 4;
  const double step = semivariance(windows, 1, 1, kQuartile);
  if (!(step > 0)) return 1;
  double plateau = step;
  Index lag = 1;
  for (; lag < kMostOverlap && kLeastObservations * (lag + 1) < windows.u.rows(); ++lag) {
    const double next = semivariance(windows, lag + 1, 1, kQuartile);
    if (next - plateau <= step / 2) break;
    plateau = next;
  }
  return std::min(plateau / step, static_cast<double>(lag));
}

double within_speaker_variance(const Windows& windows, double overlap) {
  // One of the next eight is the same speaker's, for most rows of any conversation.
  constexpr Index kLags = 8;
  return semivariance(windows, static_cast<Index>(std::ceil(overlap)), kLags, 0.5);
}

}  // namespace lingauss
