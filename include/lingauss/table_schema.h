#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

#include "lingauss/message.h"

// How a user's table becomes a model's numbers. A host says what each cell is, and the library decides what
// each column is, so a model fitted on a file takes a data frame in any language.

namespace lingauss {

using CellValue = std::variant<bool, std::int64_t, double, std::string>;

/// A column's commonest so many can be fills. Countries, diagnoses and occupations have a few hundred.
inline constexpr Index kMostCategories = 2000;

/// A column's categories, numbered from 0. 4, 4.0 and "4.0" are one category, as are true and "TRUE".
class Categories {
 public:
  Categories() = default;
  Categories(std::vector<CellValue> values, bool is_open);

  [[nodiscard]] const std::vector<CellValue>& values() const { return values_; }
  /// Whether training had others, which were too rare to keep.
  [[nodiscard]] bool is_open() const { return is_open_; }

  /// NaN for blank text, and -1 for an unknown category.
  [[nodiscard]] double number_of(const CellValue& cell) const;
  /// The same, where an unknown category gets the next number.
  double learn(const CellValue& cell);
  /// A whole number that any host gives this category, and almost surely no other. NaN for blank text.
  static double hash_of(const CellValue& cell);
  /// Keeps only the `kept`, in the order of their names. Returns each old number's new one, or -1.
  std::vector<Index> keep(const std::vector<Index>& kept);

 private:
  std::vector<CellValue> values_;
  std::unordered_map<std::string, Index> numbers_;
  bool is_open_ = false;
};

/// A column whose type does not say that it holds numbers, or that the user calls categories.
struct ColumnCells {
  enum class Type : std::uint8_t {
    /// Text, flags and numbers, which speak for themselves.
    cells,
    /// A factor or a dictionary: categories unless they name the rows.
    factor,
    /// Categories, whatever they are.
    asked,
    /// Dates, lists and the like.
    other,
    /// An ordered factor. `distinct` lists all its levels, in their order.
    ordered
  };

  Index position = 0;
  Type type = Type::cells;
  std::vector<CellValue> distinct = {};
  /// Of each of those.
  std::vector<Index> counts = {};
  Index gaps = 0;
};

/// A column whose cells may relate the rows. It gives one of their `Cells::keys`.
struct KeyColumn {
  /// The second time reads 1/3/24 as the third of January. An unused key is NaN, and its column is not read.
  enum class Kind : std::uint8_t { group, time, month_first_time, unused };

  std::string name;
  Kind kind = Kind::unused;

  /// A hash of each group's name, or each time's number or seconds. NaN where a cell is neither.
  [[nodiscard]] std::vector<double> encode(const std::vector<CellValue>& cells) const;
};

/// What a user says of related rows: a column's position, or -1 for none. Without a value, columns are tried.
struct KeyRequest {
  std::optional<Index> groups = std::nullopt;
  std::optional<Index> time = std::nullopt;
  /// The names of columns that the table sets apart, as an index. Their positions follow those of the inputs.
  std::vector<std::string> index = {};
};

struct TableSchema {
  /// Of an imputer: every column's name, or without names its position as text.
  std::vector<std::string> inputs = {};
  /// Dates, identifiers and free text, which are no columns of the model.
  std::vector<std::string> passed = {};
  std::map<std::string, Categories> categories = {};
  /// What meant a gap in the training files, as it was typed, and the numbers among that.
  std::vector<std::string> gap_words = {};
  std::vector<double> gap_codes = {};
  /// The columns of categories whose numbers follow their order.
  std::vector<std::string> ordered = {};
  std::vector<KeyColumn> keys = {};

  /// Decides the kind of each of `inputs`, and returns warnings. Those not in `columns` are numbers.
  std::vector<Message> decide_kinds(const std::vector<ColumnCells>& columns);
  /// The same, and lists the `keys`. A column that is named for the groups is passed through.
  std::vector<Message> decide_kinds_and_keys(std::vector<ColumnCells> columns, const KeyRequest& request);
  /// The places of the keys of groups, or of those of times.
  [[nodiscard]] std::vector<Index> keys_of_kind(bool are_groups) const;
  /// Of categories that may be one, typed in two ways. `fold` is the host's case folding.
  [[nodiscard]] std::vector<Message> spelling_warnings(
      const std::function<std::string(const std::string&)>& fold) const;

  /// The inputs that are columns of the model, and the places among those that hold categories.
  [[nodiscard]] std::vector<std::string> modelled() const;
  [[nodiscard]] std::vector<Index> categorical_columns() const;
  [[nodiscard]] std::vector<Index> ordered_columns() const;

  /// The numbers that a fitted model takes for cells of a column of categories. An unknown one gets a
  /// warning, unless the column is open.
  [[nodiscard]] std::vector<double> encode(const std::string& column, const std::vector<CellValue>& cells,
                                           std::vector<Message>& warnings) const;
  /// The model's columns of some rows, with NaN for each code for a gap.
  [[nodiscard]] Matrix without_gap_codes(const Rows& rows) const;

  /// As a model's file holds it.
  [[nodiscard]] std::string to_json() const;
  static TableSchema from_json(std::string_view text);
};

}  // namespace lingauss
