#include <nlohmann/json.hpp>

#include "models.h"
#include "routines.h"

namespace lingauss::r {
namespace {

using Json = nlohmann::ordered_json;

bool is_whole(double number) { return std::trunc(number) == number && std::abs(number) <= 0x1p53; }

/// A list is an object if it has names, and an array otherwise. Anything else is NULL or a single value.
Json json_from(SEXP value) {
  if (Rf_isNull(value)) return nullptr;
  if (Rf_isLogical(value)) return cpp11::as_cpp<bool>(value);
  if (Rf_isString(value)) return cpp11::as_cpp<std::string>(value);
  if (TYPEOF(value) != VECSXP) {
    const auto number = cpp11::as_cpp<double>(value);
    return is_whole(number) ? Json(static_cast<std::int64_t>(number)) : Json(number);
  }
  const cpp11::list items(value);
  Json json = items.named() ? Json::object() : Json::array();
  for (R_xlen_t i = 0; i < items.size(); ++i) {
    (items.named() ? json[std::string(items.names()[i])] : json[i]) = json_from(items[i]);
  }
  return json;
}

cpp11::sexp json_to_r(const Json& json) {
  if (json.is_boolean()) return cpp11::as_sexp(json.get<bool>());
  if (json.is_number()) return to_r(json.get<double>());
  if (json.is_string()) return cpp11::as_sexp(json.get<std::string>());
  if (json.is_array()) {
    std::vector<cpp11::sexp> items;
    for (const Json& item : json) items.push_back(json_to_r(item));
    return list_of(items);
  }
  if (!json.is_object()) return R_NilValue;
  Fields fields;
  for (const auto& item : json.items()) fields.add(item.key(), json_to_r(item.value()));
  return fields.list();
}

Json json_of(const OptionValue& value) {
  return std::visit(
      []<class T>(const T& held) {
        if constexpr (std::is_same_v<T, std::monostate>) {
          return Json();
        } else {
          return Json(held);
        }
      },
      value);
}

/// The R code gives NULL, one flag, one word, or doubles.
OptionValue option_from(SEXP value, const Option* option) {
  if (Rf_isNull(value)) return std::monostate();
  if (Rf_isLogical(value)) return cpp11::as_cpp<bool>(value);
  if (Rf_isString(value)) return cpp11::as_cpp<std::string>(value);
  if (Rf_xlength(value) != 1) return cpp11::as_cpp<std::vector<double>>(value);
  const auto number = cpp11::as_cpp<double>(value);
  const bool takes_whole = option && option->numbers && option->numbers->whole;
  if (takes_whole && is_whole(number) && number >= 0) return static_cast<std::uint64_t>(number);
  return number;
}

cpp11::sexp option_names(SEXP estimator) {
  std::vector<std::string> names;
  for (const Option& option : kind_from(estimator).options) names.push_back(option.name);
  return cpp11::as_sexp(names);
}

/// `record` goes into the model's options, over those of the same name.
cpp11::sexp fit_model(SEXP estimator, SEXP table, SEXP labels, SEXP sessions, SEXP columns, SEXP options,
                      SEXP record, SEXP schema, SEXP threads) {
  const EstimatorKind& kind = kind_from(estimator);
  OptionValues values = options_from(kind, options);
  const TableSchema learnt =
      Rf_isNull(schema) ? TableSchema() : TableSchema::from_json(cpp11::as_cpp<std::string>(schema));
  if (!Rf_isNull(schema)) {
    values["categorical"] = learnt.categorical_columns();
    values["ordered"] = learnt.ordered_columns();
  }
  Json recorded = Json::object();
  for (const Option& option : kind.options) {
    recorded[option.name] =
        json_of(values.contains(option.name) ? values[option.name] : option.default_value);
  }
  if (Rf_xlength(record) > 0) recorded.update(json_from(record));
  if (!Rf_isNull(schema)) {
    values["groups"] = learnt.keys_of_kind(true);
    values["time"] = learnt.keys_of_kind(false);
  }

  const Table rows = table_from(table);
  const std::vector<Index> identities = indices_from(labels);
  const auto names = cpp11::as_cpp<std::vector<std::string>>(columns);
  Dataset data(rows.cells(), identities);
  data.set_column_names(names);
  ModelFile file = kind.fit(data, values, execution_from(threads), indices_from(sessions));
  file.columns = names;
  file.schema = learnt;
  if (!Rf_isNull(schema)) file.model = keep_filled_categories(std::get<Imputer>(file.model), file.schema);
  file.options = recorded.dump();
  warn_of(file.summary.warnings);
  return to_r(std::move(file));
}

cpp11::sexp parse_options(SEXP text) {
  const Json options = Json::parse(cpp11::as_cpp<std::string>(text), nullptr, false);
  if (!options.is_object()) throw std::invalid_argument("the model's options are damaged");
  return json_to_r(options);
}

}  // namespace

const EstimatorKind& kind_from(SEXP name) {
  return *std::ranges::find(estimator_kinds(), cpp11::as_cpp<std::string>(name), &EstimatorKind::name);
}

OptionValues options_from(const EstimatorKind& kind, SEXP options) {
  const cpp11::list given(options);
  OptionValues values;
  for (R_xlen_t i = 0; i < given.size(); ++i) {
    const std::string name = given.names()[i];
    const auto option = std::ranges::find(kind.options, name, &Option::name);
    values[name] = option_from(given[i], option == kind.options.end() ? nullptr : &*option);
  }
  return values;
}

cpp11::sexp option_to_r(const OptionValue& value) { return json_to_r(json_of(value)); }

void add_estimators(Routines& routines) {
  routines.add<option_names>("option_names");
  routines.add<fit_model>("fit");
  routines.add<parse_options>("parse_options");
}

}  // namespace lingauss::r
