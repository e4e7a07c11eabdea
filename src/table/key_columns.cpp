#include <algorithm>
#include <cmath>
#include <locale>
#include <numeric>
#include <sstream>

#include "base/checks.h"
#include "lingauss/table_schema.h"
#include "table/time_text.h"

// The columns that may relate a table's rows, and the numbers that stand for their cells.

namespace lingauss {
namespace {

using KeyKind = KeyColumn::Kind;

/// Each costs a reading of its cells and a sort of the sample.
constexpr std::size_t kMostKeysOfKind = 6;
/// Fewer categories do as well as predictors, unless each is a series.
constexpr Index kFewestGroups = 10;
/// Categories that are missing more often are a measurement.
constexpr Index kCellsForEachGap = 10;

double time_of(const CellValue& cell, bool is_month_first) {
  if (const auto* whole = std::get_if<std::int64_t>(&cell)) return static_cast<double>(*whole);
  if (const auto* number = std::get_if<double>(&cell)) return *number;
  const auto* typed = std::get_if<std::string>(&cell);
  if (typed == nullptr) return std::nan("");
  if (const std::optional<double> time = parse_time(*typed, is_month_first)) return *time;
  std::string plain = *typed;
  std::ranges::replace(plain, ',', '.');
  std::istringstream reader(plain);
  reader.imbue(std::locale::classic());
  double number = 0;
  return reader >> number && reader.eof() ? number : std::nan("");
}

/// The ways in which all its cells are times. Where 1/3/24 can be read in two, the rows' values decide.
std::vector<KeyKind> readings_of(const ColumnCells& column, bool takes_numbers) {
  bool has_cells = false;
  bool differ = false;
  bool reads[] = {true, true};
  for (const CellValue& cell : column.distinct) {
    if (std::isnan(Categories::hash_of(cell))) continue;
    const auto* typed = std::get_if<std::string>(&cell);
    if (!takes_numbers && !(typed && (parse_time(*typed, false) || parse_time(*typed, true)))) return {};
    const double times[] = {time_of(cell, false), time_of(cell, true)};
    for (const int way : {0, 1}) reads[way] = reads[way] && !std::isnan(times[way]);
    has_cells = true;
    differ = differ || times[0] != times[1];
    // The first rows may all be of 1/1/24.
    differ =
        differ || (typed && std::ssize(column.distinct) < kFewestGroups && typed->find_first_of("/-.") < 3);
  }
  std::vector<KeyKind> kinds;
  if (!has_cells && !takes_numbers && column.type != ColumnCells::Type::other) return kinds;
  if (reads[0]) kinds.push_back(KeyKind::time);
  if (reads[1] && differ) kinds.push_back(KeyKind::month_first_time);
  return kinds;
}

}  // namespace

std::vector<Message> TableSchema::decide_kinds_and_keys(std::vector<ColumnCells> columns,
                                                        const KeyRequest& request) {
  std::vector<std::string> names = inputs;
  names.insert(names.end(), request.index.begin(), request.index.end());
  const auto cells_of = [&](Index position) -> ColumnCells& {
    const auto found = std::ranges::lower_bound(columns, position, {}, &ColumnCells::position);
    return found != columns.end() && found->position == position ? *found
                                                                 : *columns.insert(found, {position});
  };
  const auto is_listed = [&](Index position) {
    return std::ranges::binary_search(columns, position, {}, &ColumnCells::position);
  };
  std::ranges::sort(columns, {}, &ColumnCells::position);
  if (request.groups && request.groups == request.time && *request.groups >= 0)
    fail(mention::option("groups"), " and ", mention::option("time"), " name the same column");

  std::vector<Index> timed;
  if (const Index named = request.time.value_or(-1); named >= 0) {
    const std::vector<KeyKind> kinds = readings_of(is_listed(named) ? cells_of(named) : ColumnCells(), true);
    if (kinds.empty()) {
      fail(mention::option("time"), " names ", mention::column(named, names.at(named)),
           ", which holds neither numbers nor dates and times such as 2024-03-01 09:30");
    }
    for (const KeyKind kind : kinds) keys.push_back({names.at(named), kind});
    timed.push_back(named);
  }
  for (const ColumnCells& column : columns) {
    const std::vector<KeyKind> kinds = readings_of(column, false);
    if (!kinds.empty()) timed.push_back(column.position);
    if (request.time || request.groups == column.position || keys.size() >= kMostKeysOfKind) continue;
    for (const KeyKind kind : kinds) keys.push_back({names.at(column.position), kind});
  }
  const bool has_time = !keys.empty();
  if (const Index named = request.groups.value_or(-1); named >= 0) {
    keys.push_back({names.at(named), KeyKind::group});
    cells_of(named).type = ColumnCells::Type::other;  // A group's number is no measurement.
  }

  const auto of_index = std::ranges::lower_bound(columns, std::ssize(inputs), {}, &ColumnCells::position);
  std::vector<Message> warnings = decide_kinds({columns.begin(), of_index});
  if (request.groups) return warnings;
  std::vector<const ColumnCells*> candidates;
  for (const ColumnCells& column : columns) {
    const std::string& name = names.at(column.position);
    const Index distinct = std::ssize(column.distinct);
    const Index cells = std::reduce(column.counts.begin(), column.counts.end());
    // Text need not repeat yet, since the first rows of a long table may each be of another group.
    bool is_tried = distinct > 0 && std::ranges::count(passed, name) > 0;
    if (categories.contains(name))
      is_tried = distinct >= (has_time ? 1 : kFewestGroups) && kCellsForEachGap * column.gaps <= cells;
    if (column.type == ColumnCells::Type::asked && column.gaps > 0)
      is_tried = false;  // They are to be filled.
    if (column.position >= std::ssize(inputs)) is_tried = distinct < cells;
    if (is_tried && column.type != ColumnCells::Type::other &&
        std::ranges::count(timed, column.position) == 0)
      candidates.push_back(&column);
  }
  std::ranges::stable_sort(candidates, std::greater(),
                           [](const ColumnCells* own) { return own->distinct.size(); });
  candidates.resize(std::min(candidates.size(), kMostKeysOfKind));
  for (const ColumnCells* column : candidates) keys.push_back({names[column->position], KeyKind::group});
  return warnings;
}

std::vector<Index> TableSchema::keys_of_kind(bool are_groups) const {
  std::vector<Index> places;
  for (Index k = 0; k < std::ssize(keys); ++k) {
    if ((keys[k].kind == KeyKind::group) == are_groups) places.push_back(k);
  }
  return places;
}

std::vector<double> KeyColumn::encode(const std::vector<CellValue>& cells) const {
  std::vector<double> numbers;
  numbers.reserve(cells.size());
  for (const CellValue& cell : cells)
    numbers.push_back(kind == Kind::group ? Categories::hash_of(cell)
                                          : time_of(cell, kind == Kind::month_first_time));
  return numbers;
}

}  // namespace lingauss
