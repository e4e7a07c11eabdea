#pragma once

#include <array>
#include <limits>
#include <string>
#include <vector>

#include "base/wire.h"
#include "lingauss/dataset.h"

// Looks for input that is almost surely a mistake: a row counter among the measurements, a code such as -999
// for a missing value, and rows of zeros.

namespace lingauss {

/// The lowest few distinct values of a column, in ascending order, and how often each occurs.
struct LowestValues {
  static constexpr int kKept = 4;
  static constexpr double kUnseen = std::numeric_limits<double>::infinity();

  std::array<double, kKept> values{kUnseen, kUnseen, kUnseen, kUnseen};
  std::array<Index, kKept> counts{};

  void add(double value, Index count);
};

/// What the screen keeps of one column.
struct ColumnSigns {
  LowestValues low;
  /// Of the negated values.
  LowestValues high;
  /// From one row to the next: the whole steps up, those down, and those equal to the step before.
  int rises = 0;
  int falls = 0;
  int even_steps = 0;

  void add(double value) {
    if (value <= low.values.back()) low.add(value, 1);
    if (-value <= high.values.back()) high.add(-value, 1);
  }
};

/// What the screen keeps of some rows. It reads every cell of a small table, and a thinning share of the rows
/// of a large one, so its cost hardly grows with the data.
class InputScreen {
 public:
  void add(const Block& block);
  void merge(const InputScreen& other);
  void exchange(Wire& wire);

  [[nodiscard]] std::vector<Message> warnings(const Dataset& data) const;

 private:
  void add_step(const Rows& rows, Index i);
  void add_cells(const Rows& rows, Index i);
  void add_sparse(const SparseRows& rows);
  [[nodiscard]] bool counts_rows(const ColumnSigns& column) const;

  std::vector<ColumnSigns> columns_;
  Index rows_ = 0;
  Index read_rows_ = 0;
  Index steps_ = 0;
  Index zero_rows_ = 0;
  Index first_zero_row_ = std::numeric_limits<Index>::max();
  /// Among the rows that are not all zeros.
  Index fewest_nonzero_cells_ = std::numeric_limits<Index>::max();

  // Of the rows that this part saw, and never sent.
  Vector last_row_;
  Vector last_step_;
};

/// Another pass, with the screen beside it.
class ScreenedPass final : public Pass {
 public:
  static constexpr std::string_view kKind = "screened";

  ScreenedPass() = default;
  explicit ScreenedPass(Pass& inner) : inner_(&inner) {}

  [[nodiscard]] std::string_view kind() const override { return kKind; }
  void add(const Block& block, const Execution& execution) override;
  void merge(const Pass& other) override;
  void exchange(Wire& wire) override;
  [[nodiscard]] bool takes(const Cells& cells) const override { return inner_->takes(cells); }

  [[nodiscard]] const InputScreen& screen() const { return screen_; }

 private:
  Pass* inner_ = nullptr;
  std::unique_ptr<Pass> unpacked_;
  InputScreen screen_;
};

/// Runs a fit's first pass, and returns the screen's warnings.
std::vector<Message> run_screened(const Dataset& data, Pass& pass, const Execution& execution);

/// "column 'a', column 'b' and 3 more"
Message describe_columns(const Dataset& data, const std::vector<Index>& columns);

}  // namespace lingauss
