#pragma once

#include <vector>

#include "table/column_moments.h"

// Looks for a table that is no table of samples: one with rows of totals or means, or a covariance matrix.

namespace lingauss {

/// A dense table's first and last rows, in its first few columns.
class EdgeRows {
 public:
  void add(const Block& block);
  void merge(const EdgeRows& other);
  void exchange(Wire& wire) { wire(first_, last_); }

  // `moments` are those of the whole table.

  /// Words that name a row which sums up others, if there is one.
  [[nodiscard]] Message summary_rows(const ColumnMoments& moments) const;
  /// Whether the table looks like a covariance or correlation matrix, or one triangle of it.
  [[nodiscard]] bool is_covariance(const ColumnMoments& moments) const;

 private:
  struct Row {
    Index number = 0;
    Vector cells;

    void exchange(Wire& wire) { wire(number, cells); }
  };

  void trim();

  /// Both are in the table's order, and they overlap in a short table.
  std::vector<Row> first_;
  std::vector<Row> last_;
};

/// Half a unit in the last decimal place that a value seems to have been written with.
double rounding_of(double value);

}  // namespace lingauss
