#pragma once

#include <vector>

#include "lingauss/matrix.h"

namespace lingauss {

class Wire;

/// The coordinates in which a table is worked on: value k is (row[columns[k]] - centre[k]) * weight[k].
struct ColumnTransform {
  /// The table's number of columns, of which `columns` lists those in use.
  Index width = 0;
  std::vector<Index> columns;
  Vector centre;
  Vector weight;

  [[nodiscard]] Index size() const { return centre.size(); }

  /// Calls `function` with a `const float*` or `const double*` to row i's cells in the columns in use.
  /// `spare` has room for `size()` values.
  template <class Function>
  void visit_row(const Rows& rows, Index i, double* spare, const Function& function) const {
    if (size() == width) return rows.visit_row(i, function);
    rows.visit_row(i, [&](const auto* row) {
      for (Index k = 0; k < size(); ++k) spare[k] = row[columns[k]];
    });
    function(static_cast<const double*>(spare));
  }

  /// Writes the rows in these coordinates to the top of `out`, with 0 for a gap.
  void load(const Rows& rows, View<double> out) const;

  /// The `count` coordinates from `first` on.
  [[nodiscard]] ColumnTransform band(Index first, Index count) const;

  void exchange(Wire& wire);
};

}  // namespace lingauss
