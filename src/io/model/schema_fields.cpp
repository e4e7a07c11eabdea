#include <nlohmann/json.hpp>

#include "base/checks.h"
#include "io/model/model_kinds.h"
#include "io/text/input.h"

namespace lingauss {
namespace {

using SchemaJson = nlohmann::ordered_json;

constexpr std::array<std::string_view, 4> kKeyKinds{"group", "time", "month_first_time", "unused"};

/// JSON has no infinity, so that is text.
SchemaJson json_of_cell(const CellValue& cell) {
  if (const auto* number = std::get_if<double>(&cell); number && std::isinf(*number))
    return *number < 0 ? "-inf" : "inf";
  return std::visit([](const auto& value) { return SchemaJson(value); }, cell);
}

CellValue cell_of_json(const SchemaJson& cell) {
  if (cell.is_boolean()) return cell.get<bool>();
  if (cell.is_string()) return cell.get<std::string>();
  if (cell.is_number_float()) return cell.get<double>();
  if (cell.is_number_integer() && cell.get<double>() < 0x1p63) return cell.get<std::int64_t>();
  return cell.dump();
}

/// A word that was typed after --missing, with either decimal mark. A comma before three digits groups them.
std::optional<double> code_of_word(std::string word) {
  constexpr std::string_view kMinus = "−";
  std::erase_if(word, [](char letter) { return letter == ' ' || letter == '+'; });
  if (word.starts_with(kMinus)) word.replace(0, kMinus.size(), "-");
  if (const std::size_t comma = word.find(','); comma != std::string::npos)
    word.replace(comma, 1, word.size() - comma == 4 ? "" : ".");
  const std::optional<double> code = parse_number(word);
  return code && !std::isnan(*code) ? code : std::nullopt;
}

/// Python writes NaN and Infinity, which JSON lacks.
SchemaJson parse_python_json(std::string_view text) {
  std::string plain;
  for (bool in_quotes = false; !text.empty();) {
    std::size_t length = text[0] == '\\' ? 2 : 1;
    in_quotes = in_quotes != (text[0] == '"');
    std::string_view piece = text.substr(0, length);
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
      if (in_quotes || !text.starts_with(word)) continue;
      piece = "null";
      length = word.size();
    }
    plain += piece;
    text.remove_prefix(std::min(length, text.size()));
  }
  // Copying and printing recurse, so what lies deeper than any options do is dropped.
  constexpr int kDeepest = 16;
  return SchemaJson::parse(
      plain, [](int depth, auto /*event*/, auto& /*value*/) { return depth < kDeepest; }, false);
}

TableSchema schema_of_json(const SchemaJson& json) {
  using Words = std::vector<std::string>;
  TableSchema schema{.inputs = json.value("inputs", Words()),
                     .passed = json.value("passed", Words()),
                     .gap_words = json.value("gap_words", Words()),
                     .ordered = json.value("ordered", Words())};
  const Words open = json.value("open", Words());
  const SchemaJson categories = json.value("categories", SchemaJson::object());
  for (const auto& column : categories.items()) {
    std::vector<CellValue> values;
    std::ranges::transform(column.value(), std::back_inserter(values), cell_of_json);
    schema.categories[column.key()] = {std::move(values), std::ranges::count(open, column.key()) > 0};
  }
  for (const SchemaJson& code : json.value("gap_codes", SchemaJson::array()))
    schema.gap_codes.push_back(code == "inf" ? HUGE_VAL : code == "-inf" ? -HUGE_VAL : code.get<double>());
  for (const SchemaJson& key : json.value("keys", SchemaJson::array())) {
    const auto* kind = std::ranges::find(kKeyKinds, key.at("kind").get<std::string>());
    if (kind == kKeyKinds.end()) fail("the model's record of its columns is damaged");
    schema.keys.push_back(
        {key.at("name").get<std::string>(), static_cast<KeyColumn::Kind>(kind - kKeyKinds.begin())});
  }
  return schema;
}

/// Versions 1 and 2 hold the schema in the options, as "coding" and as "missing" under "reading".
TableSchema take_schema_out_of(std::string& text) {
  SchemaJson options = parse_python_json(text);
  if (!options.contains("coding") && !options.contains("reading")) return {};
  const SchemaJson coding = options.value("coding", SchemaJson());
  TableSchema schema = coding.is_null() ? TableSchema() : schema_of_json(coding);
  options.erase("coding");
  if (options.contains("reading")) {
    schema.gap_words = options["reading"].value("missing", schema.gap_words);
    options["reading"].erase("missing");
    if (options["reading"].empty()) options.erase("reading");
  }
  for (const std::string& word : schema.gap_words) {
    if (const std::optional<double> code = code_of_word(word)) schema.gap_codes.push_back(*code);
  }
  text = options.dump();
  return schema;
}

TableSchema unless_damaged(const auto& read) {
  try {
    return read();
  } catch (const SchemaJson::exception&) {
    fail("the model's record of its columns is damaged");
  }
}

}  // namespace

std::string TableSchema::to_json() const {
  SchemaJson json{{"inputs", inputs}, {"passed", passed}, {"gap_words", gap_words}};
  for (const auto& [name, known] : categories) {
    SchemaJson& values = json["categories"][name] = SchemaJson::array();
    std::ranges::transform(known.values(), std::back_inserter(values), json_of_cell);
    if (known.is_open()) json["open"].push_back(name);
  }
  if (!ordered.empty()) json["ordered"] = ordered;
  for (const double code : gap_codes) json["gap_codes"].push_back(json_of_cell(code));
  for (const auto& [name, kind] : keys)
    json["keys"].push_back({{"name", name}, {"kind", kKeyKinds[static_cast<std::size_t>(kind)]}});
  return json.dump(-1, ' ', false, SchemaJson::error_handler_t::replace);
}

TableSchema TableSchema::from_json(std::string_view text) {
  return unless_damaged([&] { return schema_of_json(parse_python_json(text)); });
}

void get_schema(const TensorFile& file, ModelFile& saved) {
  TableSchema& schema = saved.schema;
  schema = file.has("schema") ? TableSchema::from_json(file.text_of("schema"))
                              : unless_damaged([&] { return take_schema_out_of(saved.options); });
  const auto* imputer = std::get_if<Imputer>(&saved.model);
  if (imputer == nullptr) return;
  if (schema.inputs.empty()) schema.inputs = saved.columns;
  if (schema.inputs.empty()) {
    for (Index j = 0; j < imputer->columns(); ++j) schema.inputs.push_back(std::to_string(j));
  }
  const KeyChoice& used = imputer->parameters().related.keys;
  const auto is_lacking = [&](Index key) { return !schema.keys.empty() && key >= std::ssize(schema.keys); };
  if (std::ssize(schema.modelled()) != imputer->columns() || is_lacking(used.group) ||
      std::ranges::any_of(used.time, is_lacking))
    fail("the model's record of its columns is damaged");
}

}  // namespace lingauss
