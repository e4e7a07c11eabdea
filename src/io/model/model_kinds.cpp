#include "io/model/model_kinds.h"

#include "io/text/input.h"

namespace lingauss {
namespace {

const std::vector<ModelKind>& all_kinds() {
  static const std::vector<ModelKind> kinds = [] {
    std::vector<ModelKind> joined = verification_kinds();
    std::ranges::move(table_kinds(), std::back_inserter(joined));
    joined.push_back(calibrator_kind());
    return joined;
  }();
  return kinds;
}

void summary_fields(const auto& field, auto& summary) {
  field("summary.rows", summary.rows);
  field("summary.identities", summary.identities);
  field("summary.iterations", summary.iterations);
  field("summary.converged", summary.converged);
  field("summary.log_likelihood", summary.log_likelihood);
  field("summary.log_likelihood_history", summary.log_likelihood_history);
}

// The warnings' parts are three lists. A row of the numbers has its part's warning, kind and number.

void put_warnings(const FieldWriter& field, const std::vector<Message>& warnings) {
  std::vector<std::string> names;
  std::vector<std::string> values;
  std::vector<Index> numbers;
  for (Index k = 0; k < std::ssize(warnings); ++k) {
    const Message stored = warnings[k].without_examples();
    for (const Message::Part& part : stored.parts) {
      names.push_back(part.name);
      values.push_back(part.value);
      numbers.insert(numbers.end(), {k, static_cast<Index>(part.kind), part.number});
    }
  }
  field("warnings.names", names);
  field("warnings.values", values);
  field.file.put_copy("warnings.numbers", numbers.data(), {std::ssize(names), 3});
}

std::vector<Message> get_warnings(const FieldReader& field) {
  std::vector<std::string> names;
  std::vector<std::string> values;
  if (!field.file.has("warnings.numbers")) {  // Versions 1 and 2 hold sentences.
    field("summary.warnings", values);
    return {values.begin(), values.end()};
  }
  field("warnings.names", names);
  field("warnings.values", values);
  const auto numbers = field.file.matrix_of<Index>("warnings.numbers", 2);
  if (numbers.cols() != 3 || numbers.rows() != std::ssize(names) || names.size() != values.size())
    fail("it is damaged: the parts of its warnings do not match");
  std::vector<Message> warnings;
  for (Index i = 0; i < numbers.rows(); ++i) {
    if (i == 0 || numbers(i, 0) != numbers(i - 1, 0)) warnings.emplace_back();
    if (numbers(i, 1) < 0 || numbers(i, 1) > static_cast<Index>(Message::Kind::offer) || numbers(i, 2) < 0)
      fail("it is damaged: a warning has a part of no known kind");
    warnings.back().parts.push_back({.kind = static_cast<Message::Kind>(numbers(i, 1)),
                                     .name = names[i],
                                     .value = values[i],
                                     .number = numbers(i, 2)});
  }
  return warnings;
}

}  // namespace

void FieldReader::refuse_text(const std::string& name) const {
  fail("it is damaged: ", name, " is ", in_quotes(file.text_of(name)));
}

const ModelKind& kind_of(const AnyModel& model) {
  const auto kind =
      std::ranges::find_if(all_kinds(), [&](const ModelKind& each) { return each.holds(model); });
  if (kind == all_kinds().end()) throw std::logic_error("a kind of model is not in the registry");
  return *kind;
}

void put_model(TensorFile& file, const ModelFile& saved) {
  const FieldWriter field{file};
  const ModelKind& kind = kind_of(saved.model);
  file.put_text("kind", std::string(kind.name));
  kind.put(field, saved.model);
  summary_fields(field, saved.summary);
  put_warnings(field, saved.summary.warnings);
  put_selection(field, saved.selection);
  field("columns", saved.columns);
  file.put_text("options", saved.options);
  file.put_text("schema", saved.schema.to_json());
}

ModelFile get_model(const TensorFile& file) {
  const FieldReader field{file};
  const auto kind = std::ranges::find(all_kinds(), file.text_of("kind"), &ModelKind::name);
  if (kind == all_kinds().end()) field.refuse_text("kind");
  ModelFile saved{.model = kind->get(field), .selection = get_selection(field)};
  summary_fields(field, saved.summary);
  saved.summary.warnings = get_warnings(field);
  field("columns", saved.columns);
  const Index columns = std::visit([](const auto& model) { return model.columns(); }, saved.model);
  if (!saved.columns.empty() && std::ssize(saved.columns) != columns) {
    fail("it has ", saved.columns.size(), " names for ", columns, " columns");
  }
  saved.options = file.text_of("options");
  get_schema(file, saved);
  return saved;
}

}  // namespace lingauss
