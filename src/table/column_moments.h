#pragma once

#include "base/reduction.h"
#include "lingauss/dataset.h"
#include "table/outliers.h"

namespace lingauss {

/// Centred moments of each column's observed cells.
struct ColumnMoments {
  Index rows = 0;
  /// Rows that were left out, and are not counted in `rows`.
  Index outliers = 0;
  /// Whether some gap has a limit.
  bool has_limits = false;
  Vector counts;
  /// One of the column's values. Means are kept relative to it, so a large offset costs no digits and a
  /// constant column has no scatter at all.
  Vector origins;
  Vector means;
  Vector squares;
  Vector lowest;
  Vector highest;
  /// How many rows have 0, 1, 2 and so on observed cells.
  Vector rows_by_cells;
  /// The lower triangle of the scatter matrix. Empty once a gap has been seen, or if it was not wanted.
  Matrix scatter;

  static ColumnMoments of_no_rows(Index width);

  void merge(const ColumnMoments& other);
  void exchange(Wire& wire) {
    wire(rows, outliers, has_limits, counts, origins, means, squares, lowest, highest, rows_by_cells,
         scatter);
  }
};

class ColumnMomentsPass final : public Pass {
 public:
  static constexpr std::string_view kKind = "column moments";

  ColumnMomentsPass() = default;
  /// The scatter matrix is gathered for complete rows of at most `widest_scatter` columns.
  explicit ColumnMomentsPass(Index widest_scatter, OutlierRule left_out = {})
      : widest_scatter_(widest_scatter), left_out_(std::move(left_out)) {}

  [[nodiscard]] std::string_view kind() const override { return kKind; }
  void add(const Block& block, const Execution& execution) override;
  void merge(const Pass& other) override {
    moments_.merge(dynamic_cast<const ColumnMomentsPass&>(other).moments_);
  }
  void exchange(Wire& wire) override { wire(widest_scatter_, left_out_, moments_); }
  [[nodiscard]] bool takes(const Cells& cells) const override;

  ColumnMoments take() { return std::move(moments_.total()); }

 private:
  void add_compact(const Cells& cells, const Execution& execution);

  Index widest_scatter_ = 0;
  OutlierRule left_out_;
  WorkerSums<ColumnMoments> moments_;
};

}  // namespace lingauss
