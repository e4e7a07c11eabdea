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
  field("summary.warnings", summary.warnings);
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
  put_selection(field, saved.selection);
  field("columns", saved.columns);
  file.put_text("options", saved.options);
}

ModelFile get_model(const TensorFile& file) {
  const FieldReader field{file};
  const auto kind = std::ranges::find(all_kinds(), file.text_of("kind"), &ModelKind::name);
  if (kind == all_kinds().end()) field.refuse_text("kind");
  ModelFile saved{.model = kind->get(field), .selection = get_selection(field)};
  summary_fields(field, saved.summary);
  field("columns", saved.columns);
  const Index columns = std::visit([](const auto& model) { return model.columns(); }, saved.model);
  if (!saved.columns.empty() && std::ssize(saved.columns) != columns) {
    fail("it has ", saved.columns.size(), " names for ", columns, " columns");
  }
  saved.options = file.text_of("options");
  return saved;
}

}  // namespace lingauss
