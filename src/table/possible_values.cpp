#include "lingauss/possible_values.h"

#include <algorithm>

#include "base/checks.h"
#include "table/profile.h"

namespace lingauss {
namespace {

/// The values of a column in which nearly every cell repeats another. By Good and Turing's estimate, the
/// share of cells that stand alone is the chance that the next is new.
std::vector<double> codes_in(const ColumnProfile& column) {
  constexpr Index kCellsForEachAlone = 100;
  constexpr Index kLeastMeanRepeats = 4;
  // Postcodes come by the hundred. So many fractions are a measurement that was rounded.
  constexpr Index kMostWholeCodes = 1000;
  constexpr Index kMostFractionalCodes = 32;
  std::vector<double> codes;
  const Index cells = std::ssize(column.sorted);
  Index alone = cells;
  for (const auto [value, count] : column.repeated()) {
    codes.push_back(value);
    alone -= count;
  }
  if (alone * kCellsForEachAlone > cells || kLeastMeanRepeats * std::ssize(codes) > cells ||
      std::ssize(codes) > (column.is_whole ? kMostWholeCodes : kMostFractionalCodes))
    return {};
  std::ranges::sort(codes);
  return codes;
}

/// A tail thins out toward its last value. A scale that ends there does not.
bool is_bound(ValueCount end, ValueCount next) {
  constexpr Index kLeastCells = 5;
  return end.count >= kLeastCells && 2 * end.count >= next.count;
}

}  // namespace

PossibleValues possible_values(std::span<const ColumnProfile> columns) {
  constexpr Index kMostLevelsOfScale = 12;
  // A column of either sign is all positive in so many cells once in a thousand times.
  constexpr Index kCellsOfPositive = 10;
  const Index width = std::ssize(columns);
  PossibleValues found{.floors = Vector::Constant(width, -HUGE_VAL),
                       .ceilings = Vector::Constant(width, HUGE_VAL)};
  std::vector<double> all_codes;
  for (Index j = 0; j < width; ++j) {
    const ColumnProfile& column = columns[j];
    const std::vector<ValueCount>& ends = column.ends;
    if (ends.size() > 1) {
      if (column.is_whole) found.whole_columns.push_back(j);
      if (ends[0].value >= 0 && column.count >= kCellsOfPositive)
        found.floors[j] = column.is_whole ? std::min(ends[0].value, 1.0) : 0;
      if (is_bound(ends[0], ends[1])) found.floors[j] = ends[0].value;
      if (is_bound(ends.back(), ends[ends.size() - 2])) found.ceilings[j] = ends.back().value;
      const std::vector<double> codes = codes_in(column);
      const Index count = std::ssize(codes);
      if (count > 1 && count <= kMostLevelsOfScale) {
        found.floors[j] = codes.front();
        found.ceilings[j] = codes.back();
      }
      // Rounding gives a run of whole numbers.
      if (count > 1 && !(column.is_whole && codes.back() - codes.front() < static_cast<double>(count)))
        all_codes.insert(all_codes.end(), codes.begin(), codes.end());
    }
    found.code_ends.push_back(std::ssize(all_codes));
  }
  found.codes = Eigen::Map<const Vector>(all_codes.data(), std::ssize(all_codes));
  return found;
}

std::span<const double> PossibleValues::codes_of(Index column) const {
  if (empty()) return {};
  return {codes.data() + (column == 0 ? 0 : code_ends[column - 1]), codes.data() + code_ends[column]};
}

double PossibleValues::nearest(Index column, double value, double low, double high) const {
  value = std::clamp(value, low, high);
  if (empty() || std::isnan(value)) return value;
  if (high == HUGE_VAL) value = std::max(value, floors[column]);
  if (low == -HUGE_VAL) value = std::min(value, ceilings[column]);
  const std::span<const double> own = codes_of(column);
  if (!own.empty() && value > own.front() && value < own.back()) {
    const auto above = std::ranges::lower_bound(own, value);
    const double code = *above - value < value - above[-1] ? *above : above[-1];
    if (low < code && code < high) return code;
  }
  const double least = std::floor(low) + 1;
  const double most = std::ceil(high) - 1;
  if (least > most || !std::ranges::binary_search(whole_columns, column)) return value;
  return std::clamp(std::round(value), least, most) + 0.0;  // The sum turns -0 into 0.
}

double PossibleValues::next(Index column, double value, bool upward) const {
  const std::span<const double> own = codes_of(column);
  if (!own.empty() && value > own.front() && value < own.back())
    return upward ? *std::ranges::lower_bound(own, value) : std::ranges::upper_bound(own, value)[-1];
  if (!std::ranges::binary_search(whole_columns, column)) return value;
  return upward ? std::ceil(value) : std::floor(value);
}

void PossibleValues::validate(Index columns) const {
  if (empty()) return;
  bool agrees = floors.size() == columns && ceilings.size() == columns && std::ssize(code_ends) == columns &&
                (floors.array() <= ceilings.array()).all() && (floors.array() < HUGE_VAL).all() &&
                (ceilings.array() > -HUGE_VAL).all() && std::ranges::is_sorted(whole_columns) &&
                std::ranges::is_sorted(code_ends) && code_ends.front() >= 0 &&
                code_ends.back() == codes.size() && codes.allFinite();
  for (Index j = 0; agrees && j < columns; ++j) agrees = std::ranges::is_sorted(codes_of(j));
  if (!agrees) fail("a model's possible values do not agree with its columns");
}

}  // namespace lingauss
