#include "math/warp.h"

#include <cmath>

#include "math/distributions.h"

namespace lingauss {

Matrix rank_knots(std::span<const double> sorted, Index most_knots) {
  const auto count = static_cast<double>(sorted.size());
  const double reach = -normal_quantile(0.5 / count);
  Matrix knots(2, most_knots);
  Index found = 0;
  for (Index k = 0; k < most_knots; ++k) {
    const double score = reach * (2 * static_cast<double>(k) / static_cast<double>(most_knots - 1) - 1);
    const double value = sorted[static_cast<std::size_t>(normal_cdf(score) * count)];
    if (found > 0 && value == knots(0, found - 1)) continue;
    const auto [first, end] = std::ranges::equal_range(sorted, value);
    knots(0, found) = value;
    knots(1, found++) =
        normal_quantile(static_cast<double>((first - sorted.begin()) + (end - sorted.begin())) / (2 * count));
  }
  return knots.leftCols(found);
}

}  // namespace lingauss
