#include "table/outliers.h"

#include <cmath>

#include "base/simd.h"

namespace lingauss {

OutlierRule OutlierRule::of(const std::vector<ColumnProfile>& columns) {
  OutlierRule rule{.centre = Vector::Zero(std::ssize(columns)), .scale = Vector::Zero(std::ssize(columns))};
  for (Index j = 0; j < std::ssize(columns); ++j) {
    if (columns[j].sorted.empty()) continue;
    rule.centre[j] = columns[j].centre();
    if (std::isnormal(columns[j].spread())) rule.scale[j] = 1 / columns[j].spread();
  }
  return rule;
}

double OutlierRule::distance(const Rows& rows, Index i) const {
  constexpr Index kSums = 8;  // Independent of each other, so that they fill the SIMD lanes.
  const Index columns = rows.cols();
  return rows.visit_row(i, [&](const auto* row) {
    return with_simd([=, centres = centre.data(), scales = scale.data()]<int Bytes>() {
      double squares[kSums] = {};
      double cells[kSums] = {};
      const auto add = [&](Index j, Index lane) {
        const double cell = row[j];
        const double value = (cell - centres[j]) * scales[j];
        const double square = value * value;
        squares[lane] += std::isnan(cell) ? 0 : square;
        cells[lane] += std::isnan(cell) ? 0 : 1;
      };
      Index first = 0;
      for (; first + kSums <= columns; first += kSums) {
#pragma GCC unroll 1
        for (Index lane = 0; lane < kSums; ++lane) add(first + lane, lane);
      }
      for (; first < columns; ++first) add(first, 0);
      for (Index lane = 1; lane < kSums; ++lane) {
        squares[0] += squares[lane];
        cells[0] += cells[lane];
      }
      return squares[0] / cells[0];
    });
  });
}

}  // namespace lingauss
