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

/// 99, -999, 9999 and so on.
bool is_nines(double value) {
  return std::abs(value) >= 99 && std::abs(value) < 1e10 && is_whole(value) &&
         is_whole(std::log10(1 + std::abs(value)));
}

/// A few whole numbers of four digits or more, such as postcodes. Their distances mean nothing.
bool are_long_codes(const std::vector<ValueCount>& ends) {
  constexpr double kLeast = 1000;
  return std::ssize(ends) < Index{2} * ColumnSketch::kEndValues && ends[0].value >= kLeast &&
         std::ranges::all_of(ends, is_whole, &ValueCount::value);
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
        if (are_long_codes(ends) && !is_nines(value)) continue;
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

/// Whether a far value that repeats can hardly be a measurement. A count may be far by chance, and so may the
/// ceiling of an instrument, but not at a round number among fractions, or below values that are never
/// negative. Zero is also what an instrument reads when it is off.
bool is_sure_code(double value, const ColumnProfile& column) {
  constexpr double kFillValues = 1e20;  // netCDF's and GDAL's lie near the largest float32.
  if (is_nines(value) || std::abs(value) >= kFillValues) return true;
  if (value == 0 || std::ssize(column.ends) < Index{2} * ColumnSketch::kEndValues) return false;
  return column.is_whole ? value < 0 && column.ends[1].value >= 0 : is_whole(4 * value);
}

/// The codes that need not repeat, or lie far from the rest, to be sure.
void add_sure_nines(const std::vector<ColumnProfile>& columns, std::map<double, std::vector<Index>>& codes) {
  constexpr Index kLeastRepeats = 3;
  for (Index j = 0; j < std::ssize(columns); ++j) {
    const ColumnProfile& column = columns[j];
    if (std::ssize(column.ends) < Index{2} * ColumnSketch::kEndValues) continue;
    for (const bool at_high_end : {false, true}) {
      const auto [value, count] = at_high_end ? column.ends.back() : column.ends.front();
      if (!is_nines(value) || (value > 0) != at_high_end) continue;
      const bool stands_out = !column.is_whole && std::abs(value) >= 999;
      const bool is_isolated = !column.isolated(at_high_end).empty();
      if ((is_isolated && (stands_out || value < 0)) || (stands_out && count >= kLeastRepeats)) {
        if (std::ranges::count(codes[value], j) == 0) codes[value].push_back(j);
      }
    }
  }
}

/// `place` follows the columns' names.
void find_gap_codes(const Dataset& data, Index rows, const std::string& place, ScreenReport& report) {
  constexpr Index kMostCodesNamed = 3;
  const auto advice = [](double value) {
    return mention::example(". If it is a code for a missing value, ", mention::gap_code(value));
  };
  std::map<double, std::vector<Index>> sure;
  Index codes = 0;
  for (const auto& [value, far] : far_values(report.columns, rows)) {
    if (!looks_like_code(value, far, report.columns)) continue;
    const double code = value;
    if (std::ranges::any_of(far.columns, [&](Index j) { return is_sure_code(code, report.columns[j]); }))
      sure[value] = far.columns;
    if (++codes > kMostCodesNamed) continue;
    report.suspicions.push_back(message("A value", mention::example(", ", std::setprecision(15), value, ","),
                                        " repeats far from the other values of ",
                                        describe_columns(data, far.columns), advice(value), "."));
  }
  add_sure_nines(report.columns, sure);
  for (const auto& [value, columns] : sure) {
    report.mistakes.push_back(message(
        "the value ", std::setprecision(15), value, " stands apart from the others in ",
        describe_columns(data, columns), place, ", as a code for a missing value does. If it is one, ",
        place.empty() ? mention::gap_code(value) : Message("leave those rows out")));
  }
}

void refuse_mistakes(const ScreenReport& report) {
  if (report.mistakes.empty()) return;
  fail(report.mistakes[0], ". To take it for a measurement, give ", mention::flag("trust_input", true));
}

Message zero_rows_warning(const ScreenReport& report, bool are_left_out) {
  const bool are_several = report.zero_rows > 1;
  return message(
      "Every cell is zero in ", report.zero_rows, are_several ? " rows" : " row",
      mention::example(are_several ? ", such as " : ", which is ", mention::row(report.first_zero_row)),
      are_left_out
          ? message(". The fit leaves such rows out, as padding or failed measurements. To keep them, give ",
                    mention::flag("trust_input", true), ".")
          : Message(". If that is padding or a failed measurement, leave such rows out."));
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
    if (is_zero_row(rows, i)) {
      ++zero_rows_;
      first_zero_row_ = std::min(first_zero_row_, number);
      continue;
    }
    if (number % (1 + number / full_rows) == 0) add_cells(rows, i);
    if (i < std::ssize(block.labels)) label_columns_.add(block, i);
  }
  rows_ += rows.rows();
}

/// Of all the kinds of mistake, only a code for a missing value is looked for.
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
  double squares = 0;
  rows.visit_row(i, [&](const auto* row) {
    for (Index j = 0; j < rows.cols(); ++j) {
      const double value = row[j];
      columns_[j].add_to_ends(value);
      nonzero += value != 0 ? 1 : 0;
      squares += value * value;
    }
  });
  fewest_nonzero_cells_ = std::min(fewest_nonzero_cells_, nonzero);
  if (!std::isfinite(squares)) return;
  lengths_ = hull_of(lengths_, {.low = std::sqrt(squares), .high = std::sqrt(squares)});
  ++measured_rows_;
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
  lengths_ = hull_of(lengths_, other.lengths_);
  measured_rows_ += other.measured_rows_;
  label_columns_.merge(other.label_columns_);
}

void InputScreen::exchange(Wire& wire) {
  wire(columns_, column_steps_, rows_, read_rows_, steps_, zero_rows_, first_zero_row_, fewest_nonzero_cells_,
       lengths_, measured_rows_, label_columns_);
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

/// A cycle such as the hours of a day also steps evenly, and a table that is sorted by a whole measurement
/// also rises. But the one is short, and the other has ties or long steps.
bool InputScreen::surely_counts_rows(const ColumnProfile& column, const ColumnSteps& steps) const {
  constexpr Index kLeastSteps = 20;
  constexpr ValueRange kYears{.low = 1500, .high = 2200};  // A year may well be meant as a measurement.
  constexpr double kLongestCycle = 100;
  constexpr double kMostFiles = 4;    // Joined, each with its own count.
  constexpr double kMostSkipped = 4;  // Numbers for each row that was kept.
  const double width = column.range().width();
  const auto rows = static_cast<double>(rows_);
  if (!kYears.excludes(column.range().low) && !kYears.excludes(column.range().high)) return false;
  if (steps_ < kLeastSteps || width + 1 < std::min(kLongestCycle, rows / kMostFiles)) return false;
  return 10 * Index{steps.even} >= 9 * steps_ ||
         (steps.rises + steps.falls == steps_ && width <= kMostSkipped * rows);
}

ScreenReport InputScreen::report(const Dataset& data, const ScreenOptions& options) const {
  constexpr Index kLeastNonzeroCells = 3;  // With fewer in some other row, the table is merely sparse.
  ScreenReport report{.zeros_are_ordinary = zero_rows_ == rows_ || fewest_nonzero_cells_ < kLeastNonzeroCells,
                      .zero_rows = zero_rows_,
                      .first_zero_row = first_zero_row_,
                      .lengths = lengths_,
                      .measured_rows = measured_rows_};
  std::vector<Index> counters;
  std::vector<Index> sure_counters;
  for (Index j = 0; j < std::ssize(columns_); ++j) {
    ColumnProfile& column = report.columns.emplace_back();
    if (std::ranges::count(options.categorical, j) > 0) continue;
    column = columns_[j].profile();
    column.is_whole = std::ranges::all_of(column.ends, is_whole, &ValueCount::value);
    if (!counts_rows(column, column_steps_[j])) continue;
    const bool is_sure = surely_counts_rows(column, column_steps_[j]);
    if (is_sure || options.warns_of_cycles) counters.push_back(j);
    if (is_sure && options.stops_at_counter) sure_counters.push_back(j);
  }
  const auto dropping = [&](const std::vector<Index>& columns) {
    return message(mention::dropping(data.describe_column(columns[0])),
                   columns.size() > 1 ? " and the others" : "");
  };
  const auto counting = [&](const std::vector<Index>& columns) {
    return message(" values of ", describe_columns(data, columns),
                   " count the rows, as a row number or a time does, so a fit learns the rows' order. "
                   "Unless that is a measurement, ",
                   dropping(columns));
  };
  if (const std::vector<Index> labels = label_columns_.found(); !labels.empty()) {
    report.mistakes.push_back(
        message("the values of ", describe_columns(data, labels),
                " differ between identities but never within one, so they give the label away. "
                "Unless new samples are measured so exactly, ",
                dropping(labels)));
  }
  if (!sure_counters.empty()) report.mistakes.push_back(message("the", counting(sure_counters)));
  if (!counters.empty()) report.suspicions.push_back(message("The", counting(counters), "."));
  find_gap_codes(data, read_rows_, "", report);
  if (zero_rows_ > 0 && !report.zeros_are_ordinary)
    report.suspicions.push_back(zero_rows_warning(report, options.leaves_out_zero_rows));
  return report;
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

ScreenReport run_checked(const Dataset& data, Pass& pass, const ScreenOptions& options,
                         const Execution& execution) {
  ScreenedPass screened(pass);
  data.run(screened, execution);
  return checked_report(data, screened, options);
}

ScreenReport checked_report(const Dataset& data, const ScreenedPass& pass, const ScreenOptions& options) {
  ScreenReport report = pass.screen().report(data, options);
  if (options.trust_input) {
    report.mistakes.clear();
    report.suspicions.clear();
    report.zeros_are_ordinary = true;
  }
  refuse_mistakes(report);
  return report;
}

void refuse_gap_codes(const Rows& rows, const std::string& table, const Execution& execution) {
  ScreenReport report{.columns = profile_columns(rows, execution, 0)};
  find_gap_codes(Dataset(rows), rows.rows(), " of " + table, report);
  refuse_mistakes(report);
}

void refuse_undetected_zeros(const Dataset& data, const std::vector<ColumnProfile>& columns) {
  // Mass spectrometers report ion counts from about 1e4 to 1e11, in many columns of one kind.
  constexpr double kLeastIntensity = 1e4;
  constexpr double kLeastHighest = 1e6;
  constexpr Index kLeastColumns = 4;
  constexpr double kMostColumns = 0.8;
  Index varying = 0;
  Index intensities = 0;
  Index millions = 0;
  std::vector<Index> with_zeros;
  for (Index j = 0; j < std::ssize(columns); ++j) {
    const std::vector<double>& sorted = columns[j].sorted;
    if (columns[j].ends.size() < 2) continue;
    ++varying;
    const auto positive = std::ranges::upper_bound(sorted, 0.0);
    if (sorted.front() < 0 || positive[(sorted.end() - positive) / 10] < kLeastIntensity) continue;
    ++intensities;
    millions += sorted.back() >= kLeastHighest ? 1 : 0;
    if (sorted.front() == 0) with_zeros.push_back(j);
  }
  if (std::ssize(with_zeros) < kLeastColumns || 2 * millions < intensities ||
      static_cast<double>(intensities) < kMostColumns * static_cast<double>(varying))
    return;
  refuse_mistakes(
      {.mistakes = {
           message("the value 0 stands beside values in the millions in ", describe_columns(data, with_zeros),
                   ", as it does for what was not detected. If it means that, ", mention::gap_code(0))}});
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
