#include "lingauss/table_schema.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <set>
#include <utility>

#include "base/checks.h"
#include "base/row_bits.h"

namespace lingauss {
namespace {

/// With more, a column costs more than it tells of the others, and is modelled only to fill its own gaps.
constexpr Index kMostPredictingCategories = 50;
/// Text of which this share is distinct names its rows, if there are enough to tell.
constexpr double kDistinctShareOfNames = 0.75;
constexpr Index kFewestNames = 6;
constexpr std::string_view kDigits = "0123456789";

std::string_view trimmed(std::string_view cell) {
  constexpr std::string_view kBlanks = " \t\r\n";
  const std::size_t first = cell.find_first_not_of(kBlanks);
  return first == std::string_view::npos ? ""
                                         : cell.substr(first, cell.find_last_not_of(kBlanks) + 1 - first);
}

/// Takes as many of `letters` as it may off the cell's front, and says whether that was enough.
bool take_run(std::string_view& cell, std::string_view letters, std::size_t least = 1, std::size_t most = 1) {
  const std::size_t length = std::min({cell.find_first_not_of(letters), cell.size(), most});
  cell.remove_prefix(length);
  return length >= least;
}

std::string spelling_of(const CellValue& cell) {
  if (const auto* flag = std::get_if<bool>(&cell)) return *flag ? "true" : "false";
  if (const auto* whole = std::get_if<std::int64_t>(&cell)) return std::to_string(*whole);
  if (const auto* number = std::get_if<double>(&cell)) {
    const bool is_moderate = *number == 0 || (std::abs(*number) >= 1e-4 && std::abs(*number) < 1e16);
    const auto format = is_moderate ? std::chars_format::fixed : std::chars_format::scientific;
    std::array<char, 32> digits{};
    return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), *number, format).ptr};
  }
  const auto& typed = std::get<std::string>(cell);
  for (const std::string_view flag : {"true", "false"}) {
    if (std::ranges::equal(typed, flag, {}, [](char letter) { return letter | ' '; }))
      return std::string(flag);
  }
  std::string_view rest = typed;
  const bool is_whole_number = take_run(rest, "-", 0) && take_run(rest, kDigits, 1, rest.size()) &&
                               take_run(rest, ".") && take_run(rest, "0", 1, rest.size()) && rest.empty();
  return is_whole_number ? typed.substr(0, typed.find('.')) : typed;
}

std::string quoted_cell(const CellValue& cell) {
  const auto* typed = std::get_if<std::string>(&cell);
  return typed ? "'" + *typed + "'" : spelling_of(cell);
}

/// Whether it starts as 2024-3-1, 1.3.24 or 9:30 do.
bool is_date_or_time(std::string_view cell) {
  std::string_view iso = cell;
  if (take_run(iso, kDigits, 4, 4) && take_run(iso, "-/") && take_run(iso, kDigits, 1, 2))
    return take_run(iso, "-/") && take_run(iso, kDigits);
  if (!take_run(cell, kDigits, 1, 2)) return false;
  if (take_run(cell, ":")) return take_run(cell, kDigits, 2, 2) && (cell.empty() || cell[0] == ':');
  return take_run(cell, "-/.") && take_run(cell, kDigits, 1, 2) && take_run(cell, "-/.") &&
         take_run(cell, kDigits, 2, 2);
}

/// A sign of comparison, alone or before a limit's name, as in <LOD.
bool is_qualifier(std::string_view cell) {
  for (const std::string_view sign : {"<", ">", "=", "≤", "≥"}) {
    if (cell.starts_with(sign))
      return cell.find_first_not_of("<>= LODQMRlodqmr.", sign.size()) == std::string_view::npos;
  }
  return false;
}

/// Digits with a leading zero are a code, and no number.
bool is_numeral(std::string_view cell) {
  take_run(cell, "+-");
  const bool has_whole = take_run(cell, "0") || take_run(cell, kDigits, 1, cell.size());
  const bool has_fraction = take_run(cell, ".,") && take_run(cell, kDigits, 1, cell.size());
  if (take_run(cell, "eE") && !(take_run(cell, "+-", 0) && take_run(cell, kDigits, 1, cell.size())))
    return false;
  return (has_whole || has_fraction) && cell.empty();
}

/// A column's distinct cells, by what they look like.
struct CellCensus {
  Index cells = 0;
  Index gaps = 0;
  Index distinct = 0;
  Index numbers = 0;
  /// The others are text or flags.
  Index numerals = 0;
  Index words = 0;
  const CellValue* first_word = nullptr;
  bool has_fractions = false;
  bool are_dates = true;
  /// Whether each is a sign such as < or =, which says what another column's cell is.
  bool are_qualifiers = true;

  explicit CellCensus(const ColumnCells& column) : gaps(column.gaps) {
    for (std::size_t k = 0; k < column.distinct.size(); ++k) {
      const CellValue& cell = column.distinct[k];
      const auto* typed = std::get_if<std::string>(&cell);
      const bool is_blank = typed && trimmed(*typed).empty();
      (is_blank ? gaps : cells) += column.counts.at(k);
      if (is_blank) continue;
      ++distinct;
      are_qualifiers = are_qualifiers && typed && is_qualifier(trimmed(*typed));
      are_dates = are_dates && typed && is_date_or_time(*typed);
      if (!typed && !std::holds_alternative<bool>(cell)) {
        ++numbers;
      } else if (typed && is_numeral(trimmed(*typed))) {
        ++numerals;
        has_fractions = has_fractions || typed->find('.') != std::string::npos;
      } else if (words++ == 0) {
        first_word = &cell;
      }
    }
  }

  [[nodiscard]] bool names_rows() const {
    constexpr Index kLeastMeanRepeats = 8;  // With fewer rows each, they are more likely people than kinds.
    const bool can_be_filled =
        gaps > 0 && distinct <= kMostCategories && kLeastMeanRepeats * distinct <= cells;
    return (distinct > kMostPredictingCategories && !can_be_filled) ||
           (distinct >= kFewestNames &&
            static_cast<double>(distinct) > kDistinctShareOfNames * static_cast<double>(cells));
  }
};

enum class ColumnKind : std::uint8_t { numbers, categories, passed };

ColumnKind kind_of_column(const ColumnCells& column, const Message& name, std::vector<Message>& warnings) {
  using Type = ColumnCells::Type;
  if (column.type == Type::asked || column.type == Type::ordered) return ColumnKind::categories;
  if (column.type == Type::other) return ColumnKind::passed;
  const CellCensus found(column);
  const Message asking = message("name it in ", mention::option("categorical"));
  if (found.distinct == 0) warnings.push_back(message(name, " is empty, so its gaps stay"));
  if (found.are_dates || found.are_qualifiers) return ColumnKind::passed;

  // By distinct cells: one word among many numbers, such as n.d., is a fault however often it stands. Many
  // words among them are identifiers.
  if (column.type == Type::cells && 2 * found.words < found.distinct) {
    // Whoever reads those numbers refuses the word, and knows its row.
    if (found.numbers > 0 && found.words < kFewestNames) return ColumnKind::numbers;
    if (found.words > 0 && found.words < kFewestNames) {
      fail(name, " holds ", quoted_cell(*found.first_word),
           " among numbers. If that means a gap, read it as ", mention::gap(),
           ". If the column holds categories, ", asking);
    }
    if (found.words > 0 || found.has_fractions) {
      warnings.push_back(
          message(name, " is text that reads as numbers",
                  found.words > 0 ? ", but for cells such as " + quoted_cell(*found.first_word) : "",
                  ". It is not taken for numbers until you convert it; if it holds categories, ", asking));
    }
  }
  if (!found.names_rows()) return ColumnKind::categories;
  if (found.gaps > 0) {
    warnings.push_back(message(name, " has ", found.distinct,
                               " different texts, too many for categories, so its gaps stay; ", asking,
                               " to fill them"));
  }
  return ColumnKind::passed;
}

}  // namespace

Categories::Categories(std::vector<CellValue> values, bool is_open)
    : values_(std::move(values)), is_open_(is_open) {
  for (Index k = 0; k < std::ssize(values_); ++k) numbers_.emplace(spelling_of(values_[k]), k);
}

double Categories::number_of(const CellValue& cell) const {
  const std::string spelling = spelling_of(cell);
  if (const auto found = numbers_.find(spelling); found != numbers_.end())
    return static_cast<double>(found->second);
  return trimmed(spelling).empty() ? std::nan("") : -1;
}

double Categories::hash_of(const CellValue& cell) {
  constexpr unsigned kSpareBits = 11;  // A double holds the other 53.
  const std::string spelling = spelling_of(cell);
  std::uint64_t bits = spelling.size();
  for (const char letter : spelling) bits = scramble(bits + static_cast<unsigned char>(letter));
  return trimmed(spelling).empty() ? std::nan("") : static_cast<double>(bits >> kSpareBits);
}

double Categories::learn(const CellValue& cell) {
  if (const double number = number_of(cell); number != -1) return number;
  numbers_.emplace(spelling_of(cell), std::ssize(values_));
  values_.push_back(cell);
  return static_cast<double>(values_.size() - 1);
}

std::vector<Index> Categories::keep(const std::vector<Index>& kept) {
  std::map<std::string, Index> by_name;
  for (const Index old : kept) by_name.emplace(spelling_of(values_.at(old)), old);
  std::vector<Index> renumbered(values_.size(), -1);
  std::vector<CellValue> values;
  for (const auto& [name, old] : by_name) {
    renumbered[old] = std::ssize(values);
    values.push_back(values_[old]);
  }
  *this = Categories(std::move(values), is_open_ || by_name.size() < renumbered.size());
  return renumbered;
}

std::vector<Message> TableSchema::decide_kinds(const std::vector<ColumnCells>& columns) {
  const std::multiset<std::string_view> names(inputs.begin(), inputs.end());
  std::vector<Message> warnings;
  for (const ColumnCells& column : columns) {
    const std::string& name = inputs.at(column.position);
    const Message called =
        mention::column(column.position, name == std::to_string(column.position) ? "" : name);
    const ColumnKind kind = kind_of_column(column, called, warnings);
    if (kind == ColumnKind::numbers) continue;
    if (names.count(name) > 1) fail("several columns are named '", name, "'; give each a name of its own");
    if (kind == ColumnKind::passed) passed.push_back(name);
    if (kind == ColumnKind::categories) categories[name] = {};
    if (column.type != ColumnCells::Type::ordered) continue;
    ordered.push_back(name);
    for (const CellValue& level : column.distinct) categories[name].learn(level);
  }
  if (passed.size() == inputs.size())
    fail("no column holds numbers or categories, so there is nothing to fill");
  return warnings;
}

std::vector<Message> TableSchema::spelling_warnings(
    const std::function<std::string(const std::string&)>& fold) const {
  std::vector<Message> warnings;
  for (const auto& [name, known] : categories) {
    std::unordered_map<std::string, const CellValue*> first_of;
    for (const CellValue& cell : known.values()) {
      std::string key(trimmed(fold(spelling_of(cell))));
      if (key.ends_with('.')) key.pop_back();
      const auto [first, is_new] = first_of.emplace(key, &cell);
      if (is_new) continue;
      // They stay apart, since Co and CO are not the same thing.
      warnings.push_back(message(mention::column(0, name), " holds both ", quoted_cell(*first->second),
                                 " and ", quoted_cell(cell),
                                 ", which are taken as two categories; if they are one, spell them alike"));
      break;
    }
  }
  return warnings;
}

std::vector<std::string> TableSchema::modelled() const {
  const std::set<std::string_view> left_out(passed.begin(), passed.end());
  std::vector<std::string> names = inputs;
  std::erase_if(names, [&](const std::string& name) { return left_out.contains(name); });
  return names;
}

std::vector<Index> TableSchema::categorical_columns() const {
  const std::vector<std::string> names = modelled();
  std::vector<Index> columns;
  for (Index j = 0; j < std::ssize(names); ++j) {
    if (categories.contains(names[j])) columns.push_back(j);
  }
  return columns;
}

std::vector<Index> TableSchema::ordered_columns() const {
  const std::vector<std::string> names = modelled();
  std::vector<Index> columns = categorical_columns();
  std::erase_if(columns, [&](Index j) { return std::ranges::count(ordered, names[j]) == 0; });
  return columns;
}

std::vector<double> TableSchema::encode(const std::string& column, const std::vector<CellValue>& cells,
                                        std::vector<Message>& warnings) const {
  const Categories& known = categories.at(column);
  Categories gaps;
  for (const std::string& word : gap_words) gaps.learn(std::string(trimmed(word)));
  for (const double code : gap_codes) gaps.learn(code);
  std::vector<double> numbers;
  bool is_quiet = known.is_open();
  for (const CellValue& cell : cells) {
    numbers.push_back(gaps.number_of(cell) >= 0 ? std::nan("") : known.number_of(cell));
    if (numbers.back() != -1 || std::exchange(is_quiet, true)) continue;
    warnings.push_back(
        message(mention::column(0, column), " holds ", quoted_cell(cell),
                ", a category that the fit did not see. It is kept, and not used to fill other cells"));
  }
  return numbers;
}

Matrix TableSchema::without_gap_codes(const Rows& rows) const {
  Matrix values = rows.to_matrix();
  const std::vector<Index> numbered = categorical_columns();
  for (Index i = 0; i < rows.rows(); ++i) {
    rows.visit_row(i, [&]<class Value>(const Value* row) {
      for (Index j = 0; j < rows.cols(); ++j) {
        const auto is_it = [&](double code) { return static_cast<Value>(code) == row[j]; };
        if (std::ranges::any_of(gap_codes, is_it) && !std::ranges::binary_search(numbered, j))
          values(i, j) = std::nan("");
      }
    });
  }
  return values;
}

}  // namespace lingauss
