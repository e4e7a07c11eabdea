#include "io/model/model_kinds.h"
#include "verifier/chain/population.h"
#include "verifier/chain/stages.h"

namespace lingauss {

template <>
inline constexpr std::array kValueNames<Pooling>{"after_stages", "before_stages"};
template <>
inline constexpr std::array kValueNames<Rescaling>{"none", "weighted", "kaldi", "simple"};
template <>
inline constexpr std::array kValueNames<Standardization>{"none", "scale", "soften"};
template <>
inline constexpr std::array kValueNames<BetweenTarget>{"identity", "total"};

namespace {

void joint_bayesian_fields(const auto& field, auto& parameters) {
  field("model.mean", parameters.mean);
  field("model.projection", parameters.projection);
  field("model.basis", parameters.basis);
  field("model.between_variances", parameters.between_variances);
  field("model.residual_deviations", parameters.residual_deviations);
}

void chain_fields(const auto& field, auto& chain) {
  field("pooling", chain.pooling);
  field("rescaling", chain.rescaling);
  field("calibration.slope", chain.calibration.slope);
  field("calibration.offset", chain.calibration.offset);
}

void recalibration_fields(const auto& field, auto& record) {
  field("recalibration.targets", record.targets);
  field("recalibration.nontargets", record.nontargets);
  field("recalibration.eer", record.eer);
  field("recalibration.cllr", record.cllr);
  field("recalibration.min_cllr", record.min_cllr);
  field("recalibration.digests", record.digests);
  field("recalibration.first_slope", record.first_line.slope);
  field("recalibration.first_offset", record.first_line.offset);
}

void distribution_fields(const auto& field, const std::string& name, auto& distribution) {
  field(name + ".scale", distribution.scale);
  field(name + ".extra_variance", distribution.extra_variance);
  field(name + ".knots", distribution.knots);
  field(name + ".shares", distribution.shares);
  field(name + ".tail_scale", distribution.tail_scale);
}

void population_fields(const auto& field, auto& population) {
  field("population.least", population.least);
  field("population.most", population.most);
  field("population.lower_limits", population.lower_limits);
  field("population.upper_limits", population.upper_limits);
  field("population.least_length", population.least_length);
  distribution_fields(field, "population.rows", population.rows);
  distribution_fields(field, "population.pairs", population.pairs);
}

/// What held-out trials taught besides the line. Each part is stored only where there is one.
void put_validation(const FieldWriter& field, const Verifier::Chain& chain) {
  if (chain.calibration_information > 0) field("calibration.information", chain.calibration_information);
  if (chain.session_correlation > 0) field("session_correlation", chain.session_correlation);
  if (chain.set_damping > 0) field("calibration.set_damping", chain.set_damping);
  if (chain.fits_curve || !chain.curve.straight()) {
    field("curve.is_fitted", chain.fits_curve);
    field("curve.centre", chain.curve.centre);
    field("curve.width", chain.curve.width);
  }
  if (chain.bounds) {
    field("bounds.low", chain.bounds->low);
    field("bounds.high", chain.bounds->high);
    field("bounds.clip", chain.is_bounded);
  }
  if (chain.recalibration) recalibration_fields(field, *chain.recalibration);
  if (chain.population) population_fields(field, *chain.population);
}

void get_validation(const FieldReader& field, Verifier::Chain& chain) {
  field.if_any("calibration.information", chain.calibration_information);
  field.if_any("calibration.set_damping", chain.set_damping);
  field.if_any("session_correlation", chain.session_correlation);
  if (field.file.has("curve.width")) {
    field("curve.is_fitted", chain.fits_curve);
    field("curve.centre", chain.curve.centre);
    field("curve.width", chain.curve.width);
  }
  if (field.file.has("bounds.low")) {
    Bounds& bounds = chain.bounds.emplace();
    field("bounds.low", bounds.low);
    field("bounds.high", bounds.high);
    field("bounds.clip", chain.is_bounded);
  }
  if (field.file.has("recalibration.targets")) recalibration_fields(field, chain.recalibration.emplace());
  if (field.file.has("population.least")) {
    Population population;
    population_fields(field, population);
    chain.population = std::make_shared<const Population>(std::move(population));
  }
}

void selection_fields(const auto& field, auto& selection) {
  field("selection.components", selection.choices.components);
  field("selection.standardization", selection.choices.standardization);
  field("selection.length_norm", selection.choices.length_norm);
  field("selection.within_shrinkage", selection.choices.within_shrinkage);
  field("selection.between_shrinkage", selection.choices.between_shrinkage);
  field("selection.between_target", selection.choices.between_target);
  field("selection.rescaling", selection.choices.rescaling);
  field("selection.held_out_identities", selection.held_out_identities);
  field("selection.wild_rows", selection.wild_rows);
  field("selection.eer", selection.eer);
  field("selection.cllr", selection.cllr);
  field("selection.min_cllr", selection.min_cllr);
  field("selection.cosine_eer", selection.cosine_eer);
}

/// Older files lack these.
void nonlinear_selection_fields(const auto& field, auto& selection) {
  field("selection.rank_warp", selection.choices.rank_warp);
  field("selection.kernel_features", selection.choices.kernel_features);
}

void linkage_fields(const auto& field, auto& linkage) {
  field("linkage.is_average", linkage.is_average);
  field("linkage.correlation", linkage.correlation);
  field("linkage.threshold", linkage.threshold);
}

std::string stage_name(std::size_t number) { return "stage." + std::to_string(number); }

/// `Field` is a writer or a reader.
template <class Field>
void visit_stage_fields(const Field& field, std::size_t number, auto& stage) {
  const auto member = [&](const char* name, auto& value) { field(stage_name(number) + "." + name, value); };
  std::visit([&](auto& step) { stage_fields(member, step); }, stage);
}

void put_joint_bayesian(const FieldWriter& field, const JointBayesian& model) {
  joint_bayesian_fields(field, model.parameters());
}

JointBayesian get_joint_bayesian(const FieldReader& field) {
  JointBayesian::Parameters parameters;
  joint_bayesian_fields(field, parameters);
  return JointBayesian(std::move(parameters));
}

void put_verifier(const FieldWriter& field, const Verifier& verifier) {
  const Verifier::Chain& chain = verifier.chain();
  put_joint_bayesian(field, chain.model);
  put_validation(field, chain);
  if (chain.linkage) linkage_fields(field, *chain.linkage);
  chain_fields(field, chain);
  for (std::size_t i = 0; i < chain.stages.size(); ++i) {
    field.file.put_text(stage_name(i), std::string(kStageNames[chain.stages[i].index()]));
    visit_stage_fields(field, i, chain.stages[i]);
  }
}

Verifier get_verifier(const FieldReader& field) {
  Verifier::Chain chain{{}, get_joint_bayesian(field)};
  get_validation(field, chain);
  if (field.file.has("linkage.threshold")) linkage_fields(field, chain.linkage.emplace());
  chain_fields(field, chain);
  for (std::size_t i = 0; field.file.has(stage_name(i)); ++i) {
    Stage& stage = chain.stages.emplace_back(empty_stage(field.position(stage_name(i), kStageNames)));
    visit_stage_fields(field, i, stage);
  }
  return Verifier(std::move(chain));
}

}  // namespace

std::vector<ModelKind> verification_kinds() {
  return {ModelKind::of("joint_bayesian", "JointBayesian", put_joint_bayesian, get_joint_bayesian),
          ModelKind::of("verifier", "Verifier", put_verifier, get_verifier)};
}

void put_selection(const FieldWriter& field, const std::optional<Selection>& selection) {
  if (!selection) return;
  selection_fields(field, *selection);
  if (selection->choices.rank_warp || selection->choices.kernel_features > 0)
    nonlinear_selection_fields(field, *selection);
}

std::optional<Selection> get_selection(const FieldReader& field) {
  std::optional<Selection> selection;
  if (field.file.has("selection.components")) selection_fields(field, selection.emplace());
  if (selection && field.file.has("selection.kernel_features")) nonlinear_selection_fields(field, *selection);
  return selection;
}

}  // namespace lingauss
