#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "table/column_transform.h"

namespace lingauss {

/// For some rows of a tile, a list of columns each.
struct ColumnLists {
  /// A row's columns in ascending order, and after them the tile's number of columns.
  MatrixOf<int> columns;
  std::vector<Index> sizes;

  [[nodiscard]] std::span<const int> of(Index row) const {
    return {&columns(row, 0), std::size_t(sizes[row])};
  }
};

/// A few rows as values and a mask of their gaps. It is all that an E-step sees of a dense table.
class MaskedTile {
 public:
  /// So that a column's gaps are the bits of one word.
  static constexpr Index kMostRows = 64;
  /// A set of the tile's rows.
  using RowSet = std::uint64_t;

  /// Squares of values up to this, and their sums, stay finite.
  static constexpr double kFarthest = 1e100;
  [[noreturn]] static void refuse_far_value(Index row);

  MaskedTile(Index most_rows, Index columns);

  /// `first_row` numbers the rows in errors.
  void load(const Rows& rows, Index first_row, const ColumnTransform& transform);

  [[nodiscard]] Index rows() const { return rows_; }
  [[nodiscard]] Index cols() const { return values_.cols(); }
  [[nodiscard]] bool complete() const { return complete_; }
  [[nodiscard]] bool is_gap(Index row, Index column) const { return (gaps_[column] >> row & 1U) != 0; }
  [[nodiscard]] Index gaps_in_row(Index row) const { return gap_counts_[row]; }
  [[nodiscard]] RowSet all_rows() const { return ~RowSet{0} >> (kMostRows - rows_); }
  [[nodiscard]] RowSet rows_lacking(Index column) const { return gaps_[column]; }

  /// With 0 for a gap.
  [[nodiscard]] auto values() const { return values_.topRows(rows_); }

  /// Lists the gaps of each of `rows`, or its observed columns if it is also in `observed_instead`.
  void list_columns(RowSet rows, RowSet observed_instead, ColumnLists& lists) const;

  /// Sets the entries of a matrix of the tile's shape to 0 at the gaps.
  void zero_gaps(View<double> cells) const;

  /// Adds each column's sum of squares. `weights` has one for each row, or is empty for all 1.
  void add_squares(std::span<const double> weights, Vector& by_column) const;

 private:
  Index rows_ = 0;
  bool complete_ = true;
  Matrix values_;
  std::vector<RowSet> gaps_;
  std::vector<Index> gap_counts_;
};

}  // namespace lingauss
