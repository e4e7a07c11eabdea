#include "table/screening.h"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <map>

namespace lingauss {
namespace {

/// Past this many cells, every second row is read, then every third, and so on.
constexpr Index kFullyScreenedCells = Index{1} << 20;
/// A counter shows in the first few rows, and fewer than the least can rise by chance.
constexpr Index kMostCounterSteps = 64;
constexpr Index kLeastCounterSteps = 10;

bool is_whole(double value) { return value == std::floor(value); }

/// -99, -999 and so on, below values that are never negative: a code, however wide their range.
bool starts_with_nines(const std::vector<ValueCount>& ends) {
  return ends.size() > 2 && ends[0].value <= -99 && ends[1].value >= 0 &&
         is_whole(std::log10(1 - ends[0].value));
}

struct FarValue {
  Index cells = 0;
  Index most_in_a_column = 0;
  std::vector<Index> columns;
};

std::map<double, FarValue> far_values(const std::vector<ColumnProfile>& columns, Index rows) {
  std::map<double, FarValue> found;
  for (const bool at_high_end : {false, true}) {
    for (Index j = 0; j < std::ssize(columns); ++j) {
      const std::vector<ValueCount>& ends = columns[j].ends;
      std::vector<ValueCount> isolated = columns[j].isolated(at_high_end);
      if (isolated.empty() && !at_high_end && starts_with_nines(ends)) isolated = {ends[0]};
      for (const auto [value, count] : isolated) {
        // Zeros beside a few other values are a sparse column.
        if (value == 0 && std::ssize(ends) < Index{2} * ColumnSketch::kEndValues) continue;
        FarValue& far = found[value];
        far.cells += count;
        // A column that mostly holds its other extreme, as a pixel at an image's edge does, has no bulk to be
        // far from.
        if (2 * (at_high_end ? ends.front() : ends.back()).count <= rows)
          far.most_in_a_column = std::max(far.most_in_a_column, count);
        far.columns.push_back(j);
      }
    }
  }
  return found;
}

bool looks_like_code(double value, const FarValue& far, const std::vector<ColumnProfile>& columns) {
  constexpr Index kLeastRepeats = 3;
  if (far.most_in_a_column >= kLeastRepeats) return true;
  // Outliers of a table of counts coincide by chance, but at values that are ordinary in other columns.
  const auto reaches_it = [&](const ColumnProfile& column) {
    return !column.ends.empty() && !column.range().excludes(value);
  };
  return far.cells > 1 && is_whole(value) &&
         std::ranges::count_if(columns, reaches_it) == std::ssize(far.columns);
}

}  // namespace

void InputScreen::add(const Block& block) {
  const Rows& rows = block.rows;
  if (block.table.storage() == Cells::Storage::genotypes) return;  // Their three values hide no mistake.
  columns_.resize(rows.cols());
  column_steps_.resize(rows.cols());
  if (!block.table.is_dense()) return add_sparse(block.table.sparse());
  const Index full_rows = std::max(kMostCounterSteps, kFullyScreenedCells / rows.cols());
  for (Index i = 0; i < rows.rows(); ++i) {
    const Index number = block.first_row + i;
    if (steps_ < kMostCounterSteps) add_step(rows, i);
    const bool zeros = rows.visit_row(i, [&](const auto* row) {
      return std::all_of(row, row + rows.cols(), [](auto value) { return value == 0; });
    });
    if (zeros) {
      ++zero_rows_;
      first_zero_row_ = std::min(first_zero_row_, number);
    } else if (number % (1 + number / full_rows) == 0) {
      add_cells(rows, i);
    }
  }
  rows_ += rows.rows();
}

/// Of the three kinds of mistake, only a code for a missing value is looked for.
void InputScreen::add_sparse(const SparseRows& rows) {
  for (Index k = rows.starts[0]; k < rows.starts.back(); ++k)
    columns_[rows.columns[k]].add_to_ends(rows.values[k]);
  rows_ += std::ssize(rows.starts) - 1;
  read_rows_ += std::ssize(rows.starts) - 1;
}

void InputScreen::add_step(const Rows& rows, Index i) {
  Vector row(rows.cols());
  rows.copy_row(i, row.data());
  if (last_row_.size() > 0) {
    Vector step = row - last_row_;
    for (Index j = 0; j < row.size(); ++j) {
      // Beyond 2^53 every number is whole, and no counter gets there.
      if (step[j] == 0 || !(std::abs(step[j]) < 0x1p53) || !is_whole(step[j])) continue;
      ++(step[j] > 0 ? column_steps_[j].rises : column_steps_[j].falls);
      if (last_step_.size() == 0 || step[j] == last_step_[j]) ++column_steps_[j].even;
    }
    last_step_ = std::move(step);
    ++steps_;
  }
  last_row_ = std::move(row);
}

void InputScreen::add_cells(const Rows& rows, Index i) {
  ++read_rows_;
  Index nonzero = 0;
  rows.visit_row(i, [&](const auto* row) {
    for (Index j = 0; j < rows.cols(); ++j) {
      const double value = row[j];
      columns_[j].add_to_ends(value);
      nonzero += value != 0 ? 1 : 0;
    }
  });
  fewest_nonzero_cells_ = std::min(fewest_nonzero_cells_, nonzero);
}

void InputScreen::merge(const InputScreen& other) {
  columns_.resize(std::max(columns_.size(), other.columns_.size()));
  column_steps_.resize(columns_.size());
  for (std::size_t j = 0; j < other.columns_.size(); ++j) {
    columns_[j].merge(other.columns_[j]);
    column_steps_[j].rises += other.column_steps_[j].rises;
    column_steps_[j].falls += other.column_steps_[j].falls;
    column_steps_[j].even += other.column_steps_[j].even;
  }
  rows_ += other.rows_;
  read_rows_ += other.read_rows_;
  steps_ += other.steps_;
  zero_rows_ += other.zero_rows_;
  first_zero_row_ = std::min(first_zero_row_, other.first_zero_row_);
  fewest_nonzero_cells_ = std::min(fewest_nonzero_cells_, other.fewest_nonzero_cells_);
}

void InputScreen::exchange(Wire& wire) {
  wire(columns_, column_steps_, rows_, read_rows_, steps_, zero_rows_, first_zero_row_,
       fewest_nonzero_cells_);
}

bool InputScreen::counts_rows(const ColumnProfile& column, const ColumnSteps& steps) const {
  constexpr double kNearlyAll = 0.9;       // A counter may start again, as where files were joined.
  constexpr double kSparsestCounter = 10;  // It may skip the numbers of rows that were filtered out.
  constexpr Index kLeastShuffledRows = 20;
  const double most = kNearlyAll * static_cast<double>(steps_);
  const auto rows = static_cast<double>(rows_);
  if (steps_ < kLeastCounterSteps || column.ends.empty()) return false;
  const double width = column.range().width();
  if (steps.even >= most) return true;
  if (std::max(steps.rises, steps.falls) >= most && width <= kSparsestCounter * rows) return true;
  // In shuffled rows, it is as many whole numbers in a run as there are rows.
  constexpr std::size_t kRun = ColumnSketch::kEndValues;
  const std::vector<ValueCount>& ends = column.ends;
  const auto is_run = [&](std::size_t first) {
    return ends[first + kRun - 1].value - ends[first].value == kRun - 1;
  };
  return rows_ >= kLeastShuffledRows && steps.rises + steps.falls == steps_ && width == rows - 1 &&
         ends.size() == 2 * kRun && is_run(0) && is_run(kRun) &&
         std::ranges::max(ends, {}, &ValueCount::count).count == 1;
}

std::vector<Message> InputScreen::warnings(const Dataset& data, const std::vector<Index>& categorical) const {
  constexpr Index kMostCodesNamed = 3;
  constexpr Index kLeastNonzeroCells = 3;  // With fewer in some other row, the table is merely sparse.
  std::vector<Message> found;
  std::vector<Index> counters;
  std::vector<ColumnProfile> profiles(columns_.size());
  for (Index j = 0; j < std::ssize(columns_); ++j) {
    if (std::ranges::find(categorical, j) != categorical.end()) continue;
    profiles[j] = columns_[j].profile();
    if (counts_rows(profiles[j], column_steps_[j])) counters.push_back(j);
  }
  if (!counters.empty()) {
    found.push_back(
        message("The values of ", describe_columns(data, counters),
                " count the rows, as a row number or a time does, so a fit learns the rows' order. "
                "Unless that is a measurement, ",
                mention::dropping(data.describe_column(counters[0])),
                counters.size() > 1 ? " and the others." : "."));
  }
  Index codes = 0;
  for (const auto& [value, far] : far_values(profiles, read_rows_)) {
    if (!looks_like_code(value, far, profiles) || ++codes > kMostCodesNamed) continue;
    found.push_back(
        message("A value", mention::example(", ", std::setprecision(15), value, ","),
                " repeats far from the other values of ", describe_columns(data, far.columns),
                mention::example(". If it is a code for a missing value, ", mention::gap_code(value)), "."));
  }
  if (zero_rows_ > 0 && zero_rows_ < rows_ && fewest_nonzero_cells_ >= kLeastNonzeroCells) {
    found.push_back(message(
        "Every cell is zero in ", zero_rows_, zero_rows_ > 1 ? " rows" : " row",
        mention::example(zero_rows_ > 1 ? ", such as " : ", which is ", mention::row(first_zero_row_)),
        ". If that is padding or a failed measurement, leave such rows out."));
  }
  return found;
}

void ScreenedPass::add(const Block& block, const Execution& execution) {
  inner_->add(block, execution);
  screen_.add(block);
}

void ScreenedPass::merge(const Pass& other) {
  const auto& part = dynamic_cast<const ScreenedPass&>(other);
  inner_->merge(*part.inner_);
  screen_.merge(part.screen_);
}

void ScreenedPass::exchange(Wire& wire) {
  std::string packed = wire.reading() ? "" : pack(*inner_);
  wire(packed, screen_);
  if (!wire.reading()) return;
  unpacked_ = unpack(packed);
  inner_ = unpacked_.get();
}

std::vector<Message> run_screened(const Dataset& data, Pass& pass, const Execution& execution,
                                  const std::vector<Index>& categorical) {
  ScreenedPass screened(pass);
  data.run(screened, execution);
  return screened.screen().warnings(data, categorical);
}

Message describe_columns(const Dataset& data, const std::vector<Index>& columns) {
  constexpr Index kMostNamed = 8;
  const Index named = std::min(std::ssize(columns), kMostNamed);
  Message words;
  for (Index k = 0; k < named; ++k)
    words = message(words, k > 0 ? ", " : "", data.describe_column(columns[k]));
  return named < std::ssize(columns) ? message(words, " and ", std::ssize(columns) - named, " more") : words;
}

}  // namespace lingauss
