#pragma once

#include <algorithm>
#include <span>

#include "lingauss/matrix.h"

// Increasing piecewise linear maps of one column. Swapping `from` and `to` gives the inverse.

namespace lingauss {

/// Through two or more knots, and straight on beyond them. NaN stays NaN.
inline double interpolate(std::span<const double> from, std::span<const double> to, double value) {
  const auto k = std::upper_bound(from.begin() + 1, from.end() - 1, value) - from.begin();
  return to[k - 1] + (value - from[k - 1]) * ((to[k] - to[k - 1]) / (from[k] - from[k - 1]));
}

/// 2 x at most `most_knots`: some of the `sorted` values, above the normal scores of their mid-ranks. The
/// knots are evenly spaced in those scores, and there are two or more unless all the values are equal.
Matrix rank_knots(std::span<const double> sorted, Index most_knots);

}  // namespace lingauss
