#include "verifier/chain/population.h"

#include <algorithm>
#include <cmath>

namespace lingauss {

Population Population::moved_to(std::span<const ColumnProfile> columns) const {
  Population moved{.least = least, .most = most, .lower_limits = lower_limits, .upper_limits = upper_limits};
  for (Index j = 0; j < least.size(); ++j) {
    if (columns[j].ends.empty() || std::isinf(upper_limits[j] - lower_limits[j])) continue;
    const auto [low, high] = columns[j].range();
    moved.least[j] = std::min(least[j], low);
    moved.most[j] = std::max(most[j], high);
    // The old margins, which allow for the column's tails, grow with its range.
    const double growth = most[j] > least[j] ? std::max(1.0, (high - low) / (most[j] - least[j])) : 1;
    moved.lower_limits[j] = moved.least[j] - std::max(high - low, growth * (least[j] - lower_limits[j]));
    moved.upper_limits[j] = moved.most[j] + std::max(high - low, growth * (upper_limits[j] - most[j]));
  }
  return moved;
}

bool Population::is_valid(Index columns) const {
  return least.size() == columns && most.size() == columns && lower_limits.size() == columns &&
         upper_limits.size() == columns && rows.is_valid() && pairs.is_valid();
}

}  // namespace lingauss
