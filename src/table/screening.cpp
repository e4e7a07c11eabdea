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

/// A column's known distinct values in ascending order, with their counts: the lowest, then the highest.
std::vector<std::pair<double, Index>> extremes_of(const LowestValues& low, const LowestValues& high) {
  std::map<double, Index> known;
  for (int k = 0; k < LowestValues::kKept; ++k) {
    if (low.counts[k] > 0) known[low.values[k]] = low.counts[k];
    if (high.counts[k] > 0) known[-high.values[k]] = high.counts[k];
  }
  return {known.begin(), known.end()};
}

/// How many of a column's lowest values, at most two, stand apart from the rest.
Index count_far_values(const std::vector<std::pair<double, Index>>& known) {
  // Next to a handful of distinct values, as on a rating scale, a long step is less surprising.
  constexpr double kFarFromFew = 2.5;
  const Index size = std::ssize(known);
  const bool many = size == Index{2} * LowestValues::kKept;
  for (Index far = std::min<Index>(2, size - 2); far > 0; --far) {
    const double nearest = known[far].first;
    double range = known[size - 1].first - nearest;
    // The highest value may be another code.
    if (const double rest = known[size - 2].first - nearest; many && range > 2 * rest) range = rest;
    if (nearest - known[far - 1].first > (many ? 1 : kFarFromFew) * range) return far;
  }
  return 0;
}

/// -99, -999 and so on, below values that are never negative: a code, however wide their range.
bool starts_with_nines(const std::vector<std::pair<double, Index>>& known) {
  return known.size() > 2 && known[0].first <= -99 && known[1].first >= 0 &&
         is_whole(std::log10(1 - known[0].first));
}

struct FarValue {
  Index cells = 0;
  Index most_in_a_column = 0;
  std::vector<Index> columns;
};

std::map<double, FarValue> far_values(const std::vector<ColumnSigns>& columns, Index rows) {
  std::map<double, FarValue> found;
  for (const double sign : {1, -1}) {
    for (Index j = 0; j < std::ssize(columns); ++j) {
      const ColumnSigns& column = columns[j];
      const auto known =
          sign > 0 ? extremes_of(column.low, column.high) : extremes_of(column.high, column.low);
      const Index far = std::max<Index>(count_far_values(known), sign > 0 && starts_with_nines(known));
      for (Index k = 0; k < far; ++k) {
        // Zeros beside a few other values are a sparse column.
        if (known[k].first == 0 && std::ssize(known) < Index{2} * LowestValues::kKept) continue;
        FarValue& value = found[sign * known[k].first + 0.0];
        value.cells += known[k].second;
        // A column that mostly holds its other extreme, as a pixel at an image's edge does, has no bulk to be
        // far from.
        if (2 * known.back().second <= rows)
          value.most_in_a_column = std::max(value.most_in_a_column, known[k].second);
        value.columns.push_back(j);
      }
    }
  }
  return found;
}

bool looks_like_code(double value, const FarValue& far, const std::vector<ColumnSigns>& columns) {
  constexpr Index kLeastRepeats = 3;
  if (far.most_in_a_column >= kLeastRepeats) return true;
  // Outliers of a table of counts coincide by chance, but at values that are ordinary in other columns.
  const auto reaches_it = [&](const ColumnSigns& column) {
    return column.low.values[0] <= value && value <= -column.high.values[0];
  };
  return far.cells > 1 && is_whole(value) &&
         std::ranges::count_if(columns, reaches_it) == std::ssize(far.columns);
}

}  // namespace

void LowestValues::add(double value, Index count) {
  const auto place = std::ranges::lower_bound(values, value) - values.begin();
  if (place == kKept || count == 0) return;
  if (values[place] != value) {
    std::shift_right(values.begin() + place, values.end(), 1);
    std::shift_right(counts.begin() + place, counts.end(), 1);
    values[place] = value;
    counts[place] = 0;
  }
  counts[place] += count;
}

void InputScreen::add(const Block& block) {
  const Rows& rows = block.rows;
  if (block.table.storage() == Cells::Storage::genotypes) return;  // Their three values hide no mistake.
  columns_.resize(rows.cols());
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
  for (Index k = rows.starts[0]; k < rows.starts.back(); ++k) columns_[rows.columns[k]].add(rows.values[k]);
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
      ++(step[j] > 0 ? columns_[j].rises : columns_[j].falls);
      if (last_step_.size() == 0 || step[j] == last_step_[j]) ++columns_[j].even_steps;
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
      columns_[j].add(value);
      nonzero += value != 0 ? 1 : 0;
    }
  });
  fewest_nonzero_cells_ = std::min(fewest_nonzero_cells_, nonzero);
}

void InputScreen::merge(const InputScreen& other) {
  columns_.resize(std::max(columns_.size(), other.columns_.size()));
  for (std::size_t j = 0; j < other.columns_.size(); ++j) {
    const ColumnSigns& part = other.columns_[j];
    for (int k = 0; k < LowestValues::kKept; ++k) {
      columns_[j].low.add(part.low.values[k], part.low.counts[k]);
      columns_[j].high.add(part.high.values[k], part.high.counts[k]);
    }
    columns_[j].rises += part.rises;
    columns_[j].falls += part.falls;
    columns_[j].even_steps += part.even_steps;
  }
  rows_ += other.rows_;
  read_rows_ += other.read_rows_;
  steps_ += other.steps_;
  zero_rows_ += other.zero_rows_;
  first_zero_row_ = std::min(first_zero_row_, other.first_zero_row_);
  fewest_nonzero_cells_ = std::min(fewest_nonzero_cells_, other.fewest_nonzero_cells_);
}

void InputScreen::exchange(Wire& wire) {
  wire(columns_, rows_, read_rows_, steps_, zero_rows_, first_zero_row_, fewest_nonzero_cells_);
}

bool InputScreen::counts_rows(const ColumnSigns& column) const {
  constexpr double kNearlyAll = 0.9;       // A counter may start again, as where files were joined.
  constexpr double kSparsestCounter = 10;  // It may skip the numbers of rows that were filtered out.
  constexpr Index kLeastShuffledRows = 20;
  const double most = kNearlyAll * static_cast<double>(steps_);
  const double range = -column.high.values[0] - column.low.values[0];
  const auto rows = static_cast<double>(rows_);
  if (steps_ < kLeastCounterSteps) return false;
  if (column.even_steps >= most) return true;
  if (std::max(column.rises, column.falls) >= most && range <= kSparsestCounter * rows) return true;
  // In shuffled rows, it is as many whole numbers in a run as there are rows.
  const auto starts_run = [](const LowestValues& end) {
    return end.values.back() - end.values[0] == LowestValues::kKept - 1 && std::ranges::max(end.counts) == 1;
  };
  return rows_ >= kLeastShuffledRows && column.rises + column.falls == steps_ && range == rows - 1 &&
         starts_run(column.low) && starts_run(column.high);
}

std::vector<Message> InputScreen::warnings(const Dataset& data) const {
  constexpr Index kMostCodesNamed = 3;
  constexpr Index kLeastNonzeroCells = 3;  // With fewer in some other row, the table is merely sparse.
  std::vector<Message> found;
  std::vector<Index> counters;
  for (Index j = 0; j < std::ssize(columns_); ++j) {
    if (counts_rows(columns_[j])) counters.push_back(j);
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
  for (const auto& [value, far] : far_values(columns_, read_rows_)) {
    if (!looks_like_code(value, far, columns_) || ++codes > kMostCodesNamed) continue;
    found.push_back(message("The value ", std::setprecision(15), value,
                            " repeats far from the other values of ", describe_columns(data, far.columns),
                            ". If it is a code for a missing value, ", mention::gap_code(value), "."));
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

std::vector<Message> run_screened(const Dataset& data, Pass& pass, const Execution& execution) {
  ScreenedPass screened(pass);
  data.run(screened, execution);
  return screened.screen().warnings(data);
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
