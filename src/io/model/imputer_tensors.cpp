#include "io/model/model_kinds.h"

namespace lingauss {

template <>
inline constexpr std::array kValueNames<Warp>{"none", "log", "rank"};

namespace {

void imputer_fields(const auto& field, auto& parameters) {
  field("imputer.defaults", parameters.defaults);
  field("imputer.floors", parameters.floors);
  field("imputer.outlier_limits", parameters.outlier_limits);
  field("imputer.categorical_columns", parameters.categorical_columns);
  field("imputer.detection_limits", parameters.detection_limits);
  field("imputer.sources", parameters.sources);
  field("imputer.categories", parameters.categories);
  field("imputer.widening", parameters.widening);
  field("validation.cells", parameters.validation.cells);
  field("validation.number_error", parameters.validation.number_error);
  field("validation.category_error", parameters.validation.category_error);
  field("validation.mean_error", parameters.validation.mean_error);
  field("validation.mode_error", parameters.validation.mode_error);
  field("validation.column_errors", parameters.validation.column_errors);
  possible_value_fields(field, "imputer.possible", parameters.possible);
  field.if_any("imputer.fill_ranges", parameters.fill_ranges);
  field.if_any("imputer.levels", parameters.levels);
  field.if_any("imputer.level_ends", parameters.level_ends);
  field.if_any("imputer.indicated_columns", parameters.indicated_columns);
  field.if_any("boosting.weights", parameters.boosting.weights);
}

std::string coding_name(std::size_t i) { return "coding." + std::to_string(i); }

void coding_fields(const auto& field, const std::string& name, auto& coding) {
  field(name + ".warp", coding.warp);
  field(name + ".centres", coding.centres);
  field(name + ".scales", coding.scales);
  field(name + ".logarithms", coding.logarithms);
  field(name + ".knots", coding.knots);
  field(name + ".knot_ends", coding.knot_ends);
}

std::string member_name(std::size_t i) { return "member." + std::to_string(i); }

std::string replicate_name(std::size_t i) { return "replicate." + std::to_string(i); }

void member_fields(const auto& field, const std::string& name, auto& member) {
  field(name + ".coding", member.coding);
  field(name + ".weight", member.weight);
  field(name + ".shrinkage", member.shrinkage);
  field(name + ".cluster_rows", member.cluster_rows);
  field(name + ".means", member.means);
  field(name + ".covariances", member.covariances);
  field(name + ".loadings", member.loadings);
  field(name + ".noise_variance", member.noise_variance);
  field(name + ".uncertainty", member.uncertainty);
  field.if_any(name + ".bands", member.bands);
}

void boosting_fields(const auto& field, auto& boosting) {
  if (boosting.weights.size() == 0) return;
  member_fields(field, "boosting.guide", boosting.guide);
  field("boosting.edges", boosting.edges);
  field("boosting.features", boosting.rules.features);
  field("boosting.bins", boosting.rules.bins);
  field("boosting.lengths", boosting.rules.lengths);
  field("boosting.values", boosting.rules.values);
  field("boosting.rule_ends", boosting.rule_ends);
}

std::string classes_name(std::size_t i) { return "classes." + std::to_string(i); }

void class_fields(const auto& field, const std::string& name, auto& classes) {
  field(name + ".column", classes.column);
  field(name + ".categories", classes.categories);
  field(name + ".shares", classes.shares);
  field(name + ".coding", classes.coding);
  field(name + ".features", classes.features);
  field(name + ".means", classes.means);
  field(name + ".covariance", classes.covariance);
}

void curve_fields(const auto& field, auto& curve) {
  field("curve.columns", curve.columns);
  field("curve.centre", curve.shape.centre);
  field("curve.width", curve.shape.width);
  field("curve.chance", curve.shape.chance);
  field("curve.rank_correlation", curve.shape.rank_correlation);
  field("curve.takes_logarithms", curve.takes_logarithms);
  field("curve.is_whole", curve.is_whole);
}

/// Calls `use(item, name)` for each item of a list. A reader's goes on while the file has a name with
/// `ending`.
template <class List>
void for_each_stored(const auto& field, const std::string& prefix, const std::string& ending, List& list,
                     const auto& use) {
  for (std::size_t i = 0;; ++i) {
    const std::string name = prefix + std::to_string(i);
    if constexpr (!std::is_const_v<List>) {
      if (field.file.has(name + ending)) list.emplace_back();
    }
    if (i == list.size()) return;
    use(list[i], name);
  }
}

void related_fields(const auto& field, auto& related) {
  field("related.group_key", related.keys.group);
  field("related.time_keys", related.keys.time);
  field("related.constant_columns", related.constant_columns);
  field("related.group_gain", related.group_gain);
  field("related.time_gain", related.time_gain);
  const auto block_fields = [&](auto& block, const std::string& name) {
    field(name + ".columns", block.columns);
    field(name + ".mean", block.mean);
    field(name + ".projection", block.projection);
    field(name + ".signals", block.signals);
  };
  const auto own_fields = [&](auto& member, const std::string& name) {
    field(name + ".coding", member.coding);
    field.if_any(name + ".weights", member.weights);
    for_each_stored(field, name + ".block.", ".columns", member.blocks, block_fields);
  };
  for_each_stored(field, "related.member.", ".coding", related.members, own_fields);
  for_each_stored(field, "related.replicate.", ".coding", related.replicates, own_fields);
}

void put_imputer(const FieldWriter& field, const Imputer& imputer) {
  const Imputer::Parameters& parameters = imputer.parameters();
  imputer_fields(field, parameters);
  if (!parameters.curve.empty()) curve_fields(field, parameters.curve);
  if (!parameters.related.keys.empty()) related_fields(field, parameters.related);
  for (std::size_t i = 0; i < parameters.codings.size(); ++i)
    coding_fields(field, coding_name(i), parameters.codings[i]);
  for (std::size_t i = 0; i < parameters.members.size(); ++i)
    member_fields(field, member_name(i), parameters.members[i]);
  for (std::size_t i = 0; i < parameters.replicates.size(); ++i)
    member_fields(field, replicate_name(i), parameters.replicates[i]);
  boosting_fields(field, parameters.boosting);
  for (std::size_t i = 0; i < parameters.class_densities.size(); ++i)
    class_fields(field, classes_name(i), parameters.class_densities[i]);
}

Imputer get_imputer(const FieldReader& field) {
  Imputer::Parameters parameters;
  imputer_fields(field, parameters);
  if (field.file.has("curve.columns")) curve_fields(field, parameters.curve);
  if (field.file.has("related.group_key")) related_fields(field, parameters.related);
  for (std::size_t i = 0; field.file.has(coding_name(i) + ".warp"); ++i) {
    coding_fields(field, coding_name(i), parameters.codings.emplace_back());
  }
  for (std::size_t i = 0; field.file.has(member_name(i) + ".coding"); ++i) {
    member_fields(field, member_name(i), parameters.members.emplace_back());
  }
  for (std::size_t i = 0; field.file.has(replicate_name(i) + ".coding"); ++i) {
    member_fields(field, replicate_name(i), parameters.replicates.emplace_back());
  }
  boosting_fields(field, parameters.boosting);
  for (std::size_t i = 0; field.file.has(classes_name(i) + ".column"); ++i)
    class_fields(field, classes_name(i), parameters.class_densities.emplace_back());
  return Imputer(std::move(parameters));
}

}  // namespace

ModelKind imputer_kind() { return ModelKind::of("imputer", "Imputer", put_imputer, get_imputer); }

}  // namespace lingauss
