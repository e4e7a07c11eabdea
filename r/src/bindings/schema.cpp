#include "models.h"
#include "routines.h"

namespace lingauss::r {
namespace {

/// From a vector of flags, text or numbers, without NA.
std::vector<CellValue> cells_from(SEXP cells) {
  std::vector<CellValue> values;
  if (Rf_isString(cells)) {
    for (std::string& cell : cpp11::as_cpp<std::vector<std::string>>(cells))
      values.emplace_back(std::move(cell));
  } else if (Rf_isLogical(cells)) {
    for (const cpp11::r_bool cell : cpp11::logicals(cells)) values.emplace_back(cell == TRUE);
  } else {
    for (const double cell : cpp11::as_doubles(cells)) values.emplace_back(cell);
  }
  return values;
}

/// Each of `columns` is a list in the order of `ColumnCells`, whose type is its number. `groups` and
/// `time` are as in `KeyRequest`, with NULL for no value.
cpp11::sexp learn_schema(SEXP inputs, SEXP columns, SEXP groups, SEXP time, SEXP fold) {
  const auto position_from = [](SEXP given) {
    return Rf_isNull(given) ? std::nullopt : std::optional<Index>(cpp11::as_cpp<int>(given));
  };
  TableSchema schema{.inputs = cpp11::as_cpp<std::vector<std::string>>(inputs)};
  std::vector<ColumnCells> found;
  for (const cpp11::list column : cpp11::list(columns)) {
    found.push_back({.position = cpp11::as_cpp<int>(column[0]),
                     .type = static_cast<ColumnCells::Type>(cpp11::as_cpp<int>(column[1])),
                     .distinct = cells_from(column[2]),
                     .counts = indices_from(column[3]),
                     .gaps = cpp11::as_cpp<int>(column[4])});
  }
  warn_of(schema.decide_kinds_and_keys(found, {position_from(groups), position_from(time)}));
  for (const ColumnCells& column : found) {
    const auto known = schema.categories.find(schema.inputs[column.position]);
    if (known == schema.categories.end()) continue;
    for (const CellValue& cell : column.distinct) known->second.learn(cell);
  }
  warn_of(schema.spelling_warnings(
      [&](const std::string& name) { return cpp11::as_cpp<std::string>(cpp11::function(fold)(name)); }));
  return cpp11::as_sexp(schema.to_json());
}

/// `source` is a model's handle, or what `learn_schema` gave.
TableSchema schema_from(SEXP source) {
  return Rf_isString(source) ? TableSchema::from_json(cpp11::as_cpp<std::string>(source))
                             : file_from(source).schema;
}

cpp11::sexp key_numbers(SEXP source, SEXP place, SEXP cells) {
  return to_r(schema_from(source).keys.at(cpp11::as_cpp<int>(place)).encode(cells_from(cells)));
}

/// `columns` has the distinct cells by name.
cpp11::sexp category_numbers(SEXP source, SEXP columns) {
  const TableSchema schema = schema_from(source);
  const cpp11::list given(columns);
  std::vector<Message> warnings;
  std::vector<cpp11::sexp> numbers;
  for (R_xlen_t k = 0; k < given.size(); ++k)
    numbers.push_back(to_r(schema.encode(given.names()[k], cells_from(given[k]), warnings)));
  warn_of(warnings);
  return list_of(numbers);
}

}  // namespace

void add_schemas(Routines& routines) {
  routines.add<learn_schema>("learn_schema");
  routines.add<key_numbers>("key_numbers");
  routines.add<category_numbers>("category_numbers");
}

}  // namespace lingauss::r
