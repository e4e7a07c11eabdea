#include "table/column_transform.h"

#include <cmath>

#include "base/simd.h"
#include "base/wire.h"

namespace lingauss {

void ColumnTransform::load(const Rows& rows, View<double> out) const {
  with_simd([&]<int Bytes>() {
    const Index count = size();
    const double* centres = centre.data();
    const double* weights = weight.data();
    for (Index i = 0; i < rows.rows(); ++i) {
      double* values = &out(i, 0);
      visit_row(rows, i, values, [&](const auto* row) {
        for (Index k = 0; k < count; ++k) {
          const double value = (row[k] - centres[k]) * weights[k];
          values[k] = std::isnan(value) ? 0 : value;
        }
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
