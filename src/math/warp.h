#pragma once

#include <algorithm>
#include <span>

#include "lingauss/matrix.h"

// Increasing piecewise linear maps of one column. Swapping `from` and `to` gives the inverse.

namespace lingauss {

/// How many of the `sorted` values are at most `value`. It has no branch on the values, which would be
/// mispredicted half the time.
inline Index count_up_to(std::span<const double> sorted, double value) {
  if (sorted.empty()) return 0;
  const double* first = sorted.data();
  for (std::size_t left = sorted.size(); left > 1; left -= left / 2)
    first += left / 2 * static_cast<std::size_t>(first[left / 2 - 1] <= value);
  return first - sorted.data() + (*first <= value ? 1 : 0);
}

/// Through two or more knots, and straight on beyond them. NaN stays NaN.
inline double interpolate(std::span<const double> from, std::span<const double> to, double value) {
  const Index k = 1 + count_up_to(from.subspan(1, from.size() - 2), value);
  return to[k - 1] + (value - from[k - 1]) * ((to[k] - to[k - 1]) / (from[k] - from[k - 1]));
}

/// 2 x at most `most_knots`: some of the `sorted` values, above the normal scores of their mid-ranks. The
/// knots are evenly spaced in those scores, and there are two or more unless all the values are equal.
Matrix rank_knots(std::span<const double> sorted, Index most_knots);

}  // namespace lingauss
