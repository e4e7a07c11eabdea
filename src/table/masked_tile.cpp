#include "table/masked_tile.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/checks.h"
#include "base/simd.h"

namespace lingauss {

MaskedTile::MaskedTile(Index most_rows, Index columns)
    : values_(most_rows, columns), gaps_(columns), gap_counts_(most_rows) {}

void MaskedTile::refuse_far_value(Index row) {
  fail_at_row(row, "holds a value more than 1e100 standard deviations from the mean");
}

void MaskedTile::load(const Rows& rows, Index first_row, const ColumnTransform& transform) {
  const Index size = transform.size();
  rows_ = rows.rows();
  complete_ = true;
  std::ranges::fill(gaps_, 0);
  for (Index i = 0; i < rows_; ++i) {
    Index missing = 0;
    Index far = 0;
    with_simd([&]<int Bytes>() {
      const double* centre = transform.centre.data();
      const double* weight = transform.weight.data();
      double* out = &values_(i, 0);
      RowSet* gaps = gaps_.data();
      transform.visit_row(rows, i, out, [=, &missing, &far](const auto* row) {
        Index gap_count = 0;
        Index far_count = 0;
        for (Index j = 0; j < size; ++j) {
          const double value = (row[j] - centre[j]) * weight[j];
          const bool gap = std::isnan(value);
          far_count += std::abs(value) > kFarthest ? 1 : 0;
          gap_count += gap ? 1 : 0;
          gaps[j] |= static_cast<RowSet>(gap) << i;
          out[j] = gap ? 0.0 : value;
        }
        missing = gap_count;
        far = far_count;
      });
    });
    if (far > 0 || size < transform.width) count_gaps(rows, i, first_row);
    if (far > 0) refuse_far_value(first_row + i);
    gap_counts_[i] = missing;
    if (missing > 0) complete_ = false;
  }
}

void MaskedTile::list_columns(RowSet rows, RowSet observed_instead, ColumnLists& lists) const {
  lists.columns.resize(values_.rows(), cols() + 1);
  lists.sizes.resize(values_.rows());
  int* ends[kMostRows];
  for (Index i = 0; i < rows_; ++i) ends[i] = &lists.columns(i, 0);
  const auto size = static_cast<int>(cols());
  for (int j = 0; j < size; ++j) {
    for (RowSet bits = (gaps_[j] ^ observed_instead) & rows; bits != 0; bits &= bits - 1) {
      *ends[std::countr_zero(bits)]++ = j;
    }
  }
  for (Index i = 0; i < rows_; ++i) {
    lists.sizes[i] = ends[i] - &lists.columns(i, 0);
    *ends[i] = size;
  }
}

void MaskedTile::zero_gaps(View<double> cells) const {
  for (Index j = 0; j < cols(); ++j) {
    for (RowSet bits = gaps_[j]; bits != 0; bits &= bits - 1) cells(std::countr_zero(bits), j) = 0;
  }
}

void MaskedTile::add_squares(std::span<const double> weights, Vector& by_column) const {
  Vector own = Vector::Zero(cols());
  with_simd([&]<int Bytes>() {
    const Index size = cols();
    double* squares = own.data();
    for (Index i = 0; i < rows_; ++i) {
      const double* row = &values_(i, 0);
      const double weight = weights.empty() ? 1 : weights[i];
      for (Index j = 0; j < size; ++j) squares[j] += weight * row[j] * row[j];
    }
  });
  by_column += own;
}

}  // namespace lingauss
