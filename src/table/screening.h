#pragma once

#include <algorithm>
#include <limits>
#include <string>
#include <vector>

#include "lingauss/dataset.h"
#include "table/label_columns.h"
#include "table/profile.h"

// Looks for input that is almost surely a mistake: a row counter among the measurements, a code such as -999
// for a missing value, the label among the columns, and rows of zeros.

namespace lingauss {

/// A column's steps from one row to the next: the whole ones up, those down, and those equal to the one
/// before.
struct ColumnSteps {
  int rises = 0;
  int falls = 0;
  int even = 0;
};

inline ValueRange hull_of(const ValueRange& a, const ValueRange& b) {
  return {.low = std::min(a.low, b.low), .high = std::max(a.high, b.high)};
}

inline bool is_zero_row(const Rows& rows, Index i) {
  return rows.visit_row(i, [&](const auto* row) {
    return std::all_of(row, row + rows.cols(), [](auto value) { return value == 0; });
  });
}

/// What a fit makes of the screen's findings.
struct ScreenOptions {
  /// Nothing is amiss, and rows of zeros are ordinary.
  bool trust_input = false;
  /// Otherwise a row counter is only a suspicion.
  bool stops_at_counter = true;
  /// Whether what only may count the rows, as months do, is a suspicion.
  bool warns_of_cycles = true;
  /// Whether the caller leaves out the rows of zeros, where they are not ordinary. The warning says so.
  bool leaves_out_zero_rows = false;
  /// The numbers of categories neither count nor are far.
  std::vector<Index> categorical = {};
};

/// What the screen found.
struct ScreenReport {
  /// Each is sure enough to stop a fit.
  std::vector<Message> mistakes = {};
  std::vector<Message> suspicions = {};
  /// Whether a row of zeros is to be expected, as among a few counts or indicators.
  bool zeros_are_ordinary = true;
  Index zero_rows = 0;
  Index first_zero_row = 0;
  /// Only their `ends`, and whether those are whole. The rows of zeros are left out.
  std::vector<ColumnProfile> columns = {};
  /// The Euclidean lengths of the complete rows that were read, and their number.
  ValueRange lengths = {};
  Index measured_rows = 0;
};

/// What the screen keeps of some rows. It reads every cell of a small table, and a thinning share of the rows
/// of a large one, so its cost hardly grows with the data.
class InputScreen {
 public:
  void add(const Block& block);
  void merge(const InputScreen& other);
  void exchange(Wire& wire);

  [[nodiscard]] ScreenReport report(const Dataset& data, const ScreenOptions& options) const;

 private:
  void add_step(const Rows& rows, Index i);
  void add_cells(const Rows& rows, Index i);
  void add_sparse(const SparseRows& rows);
  [[nodiscard]] bool counts_rows(const ColumnProfile& column, const ColumnSteps& steps) const;
  [[nodiscard]] bool surely_counts_rows(const ColumnProfile& column, const ColumnSteps& steps) const;

  std::vector<ColumnSketch> columns_;
  std::vector<ColumnSteps> column_steps_;
  Index rows_ = 0;
  Index read_rows_ = 0;
  Index steps_ = 0;
  Index zero_rows_ = 0;
  Index first_zero_row_ = std::numeric_limits<Index>::max();
  /// Among the rows that are not all zeros.
  Index fewest_nonzero_cells_ = std::numeric_limits<Index>::max();
  ValueRange lengths_{.low = std::numeric_limits<double>::infinity(), .high = 0};
  Index measured_rows_ = 0;
  LabelColumns label_columns_;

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

/// Runs a fit's first pass, and throws at a sure mistake. The suspicions say what is left to warn of.
ScreenReport run_checked(const Dataset& data, Pass& pass, const ScreenOptions& options,
                         const Execution& execution);

/// The same for a pass that has been run.
ScreenReport checked_report(const Dataset& data, const ScreenedPass& pass, const ScreenOptions& options);

/// Throws at a sure gap code in rows that are in memory. `table` says what they are.
void refuse_gap_codes(const Rows& rows, const std::string& table, const Execution& execution);

/// Throws where 0 stands for "not detected" in a table of intensities. The profiles need their samples.
void refuse_undetected_zeros(const Dataset& data, const std::vector<ColumnProfile>& columns);

/// "column 'a', column 'b' and 3 more"
Message describe_columns(const Dataset& data, const std::vector<Index>& columns);

}  // namespace lingauss
