#include "table/column_transform.h"

#include <algorithm>
#include <cmath>

#include "base/simd.h"
#include "base/wire.h"

namespace lingauss {

void ColumnTransform::load(const Rows& rows, View<double> out) const {
  constexpr Index kMostFetched = 512;  // The processor follows a longer run by itself.
  with_simd([&]<int Bytes>() {
    const Index count = size();
    const double* centres = centre.data();
    const double* weights = weight.data();
    // A run of columns, as most bands are, is read in place. The next row's lies far off, and is asked for.
    const bool is_run = count > 0 && count < width && columns.back() - columns.front() == count - 1 &&
                        std::ranges::is_sorted(columns);
    for (Index i = 0; i < rows.rows(); ++i) {
      double* values = &out(i, 0);
      const auto write = [&](const auto* row) {
        for (Index k = 0; k < count; ++k) {
          const double value = (row[k] - centres[k]) * weights[k];
          values[k] = std::isnan(value) ? 0 : value;
        }
      };
      if (!is_run) {
        visit_row(rows, i, values, write);
        continue;
      }
      rows.visit_row(i, [&](const auto* row) {
        if (i + 1 < rows.rows())
          prefetch(row + rows.stride() + columns.front(), std::min(count, kMostFetched));
        write(row + columns.front());
      });
    }
  });
}

ColumnTransform ColumnTransform::band(Index first, Index count) const {
  return {width,
          {columns.begin() + first, columns.begin() + first + count},
          centre.segment(first, count),
          weight.segment(first, count)};
}

void ColumnTransform::exchange(Wire& wire) { wire(width, columns, centre, weight); }

}  // namespace lingauss
