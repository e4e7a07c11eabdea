#pragma once

#include <limits>
#include <string>
#include <vector>

#include "lingauss/dataset.h"
#include "table/profile.h"

// Looks for input that is almost surely a mistake: a row counter among the measurements, a code such as -999
// for a missing value, and rows of zeros.

namespace lingauss {

/// A column's steps from one row to the next: the whole ones up, those down, and those equal to the one
/// before.
struct ColumnSteps {
  int rises = 0;
  int falls = 0;
  int even = 0;
};

/// What the screen keeps of some rows. It reads every cell of a small table, and a thinning share of the rows
/// of a large one, so its cost hardly grows with the data.
class InputScreen {
 public:
  void add(const Block& block);
  void merge(const InputScreen& other);
  void exchange(Wire& wire);

  [[nodiscard]] std::vector<Message> warnings(const Dataset& data,
                                              const std::vector<Index>& categorical) const;

 private:
  void add_step(const Rows& rows, Index i);
  void add_cells(const Rows& rows, Index i);
  void add_sparse(const SparseRows& rows);
  [[nodiscard]] bool counts_rows(const ColumnProfile& column, const ColumnSteps& steps) const;

  std::vector<ColumnSketch> columns_;
  std::vector<ColumnSteps> column_steps_;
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

/// Runs a fit's first pass, and returns the screen's warnings. Categories' numbers neither count nor are far.
std::vector<Message> run_screened(const Dataset& data, Pass& pass, const Execution& execution,
                                  const std::vector<Index>& categorical = {});

/// "column 'a', column 'b' and 3 more"
Message describe_columns(const Dataset& data, const std::vector<Index>& columns);

}  // namespace lingauss
