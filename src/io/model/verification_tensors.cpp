#include "base/checks.h"
#include "identity/fit/row_record.h"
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
template <>
inline constexpr std::array kValueNames<ColumnWarp>{"none", "log", "rank"};
template <>
inline constexpr std::array kValueNames<ZeroRows>{"unknown", "ordinary", "failed"};

namespace {

void joint_bayesian_fields(const auto& field, auto& parameters) {
  field("model.mean", parameters.mean);
  field("model.projection", parameters.projection);
  field("model.basis", parameters.basis);
  field("model.between_variances", parameters.between_variances);
  field("model.residual_deviations", parameters.residual_deviations);
}

void record_fields(const auto& field, auto& record) {
  field("rows.least_length", record.least_length);
  field("rows.most_length", record.most_length);
  field("rows.far_deviations", record.far_deviations);
  field("rows.zeros", record.zeros);
}

void chain_fields(const auto& field, auto& chain) {
  field("pooling", chain.pooling);
  field("rescaling", chain.rescaling);
}

void figure_fields(const auto& field, const std::string& name, auto& figures) {
  field(name + ".targets", figures.targets);
  field(name + ".nontargets", figures.nontargets);
  field(name + ".eer", figures.eer);
  field(name + ".cllr", figures.cllr);
  field(name + ".min_cllr", figures.min_cllr);
}

void held_out_fields(const auto& field, auto& figures) {
  field("selection.held_out_identities", figures.identities);
  field("selection.eer", figures.eer);
  field("selection.min_cllr", figures.min_cllr);
  field("selection.cosine_eer", figures.cosine_eer);
}

void population_fields(const auto& field, auto& population) {
  field("population.least", population.least);
  field("population.most", population.most);
  field("population.lower_limits", population.lower_limits);
  field("population.upper_limits", population.upper_limits);
  distribution_fields(field, "population.rows", population.rows);
  distribution_fields(field, "population.pairs", population.pairs);
}

void put_figures(const FieldWriter& field, const std::optional<TrialFigures>& figures) {
  if (!figures) return;
  field("validation.identities", figures->identities);
  figure_fields(field, "validation", *figures);
}

std::optional<TrialFigures> get_figures(const FieldReader& field) {
  if (!field.file.has("validation.identities")) return std::nullopt;
  TrialFigures figures;
  field("validation.identities", figures.identities);
  figure_fields(field, "validation", figures);
  return figures;
}

void put_calibration(const FieldWriter& field, const ScoreCalibration::Parameters& calibration) {
  field("calibration.slope", calibration.line.slope);
  field("calibration.offset", calibration.line.offset);
  field("calibration.information", calibration.information);
  field("calibration.set_damping", calibration.set_damping);
  field("curve.is_fitted", calibration.may_bend);
  field("curve.centre", calibration.curve.centre);
  field("curve.width", calibration.curve.width);
  if (calibration.bounds) {
    field("bounds.low", calibration.bounds->low);
    field("bounds.high", calibration.bounds->high);
    field("bounds.clip", calibration.is_clipped);
  }
  field("tails.are_fitted", calibration.may_soften);
  if (calibration.tails) {
    field("tails.low", calibration.tails->low);
    field("tails.high", calibration.tails->high);
  }
  if (calibration.first_line) {
    field("recalibration.first_slope", calibration.first_line->slope);
    field("recalibration.first_offset", calibration.first_line->offset);
    field("recalibration.digests", calibration.digests);
  }
  put_figures(field, calibration.validation);
}

ScoreCalibration::Parameters get_calibration(const FieldReader& field) {
  ScoreCalibration::Parameters calibration{.validation = get_figures(field)};
  field("calibration.slope", calibration.line.slope);
  field("calibration.offset", calibration.line.offset);
  field.if_any("calibration.information", calibration.information);
  field.if_any("calibration.set_damping", calibration.set_damping);
  if (field.file.has("curve.width")) {
    field("curve.is_fitted", calibration.may_bend);
    field("curve.centre", calibration.curve.centre);
    field("curve.width", calibration.curve.width);
  }
  if (field.file.has("bounds.low")) {
    Bounds& bounds = calibration.bounds.emplace();
    field("bounds.low", bounds.low);
    field("bounds.high", bounds.high);
    field("bounds.clip", calibration.is_clipped);
  }
  if (field.file.has("tails.are_fitted")) field("tails.are_fitted", calibration.may_soften);
  if (field.file.has("tails.low")) {
    Bounds& tails = calibration.tails.emplace();
    field("tails.low", tails.low);
    field("tails.high", tails.high);
  }
  if (field.file.has("recalibration.first_slope")) {
    Calibration& first = calibration.first_line.emplace();
    field("recalibration.first_slope", first.slope);
    field("recalibration.first_offset", first.offset);
    field("recalibration.digests", calibration.digests);
  }
  return calibration;
}

/// Versions 1 and 2 kept a calibration's figures apart from it, and a fit's even after an adaptation.
void migrate_figures(const FieldReader& field, Verifier::Chain& chain,
                     ScoreCalibration::Parameters& calibration) {
  if (field.file.has("recalibration.targets"))
    figure_fields(field, "recalibration", calibration.validation.emplace());
  if (!chain.held_out || !field.file.has("selection.cllr")) return;
  // A fit that gave bounds gave a population too, which only an adaptation takes away. A model from before
  // either has bounds only by a recalibration of what count as raw scores.
  const bool was_adapted = calibration.bounds && !chain.population && calibration.first_line != Calibration();
  if (was_adapted || chain.held_out->identities == 0) {
    chain.held_out.reset();
  } else if (!calibration.validation) {
    const HeldOutFigures& known = *chain.held_out;
    calibration.validation = {.identities = known.identities, .eer = known.eer, .min_cllr = known.min_cllr};
    field("selection.cllr", calibration.validation->cllr);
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
  field("selection.wild_rows", selection.outliers);
}

/// Older files lack these.
void later_selection_fields(const auto& field, auto& selection) {
  field("selection.warp", selection.choices.warp);
  field("selection.suspect_rows", selection.suspect_count);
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
  record_fields(field, model.record());
}

JointBayesian get_joint_bayesian(const FieldReader& field) {
  JointBayesian::Parameters parameters;
  joint_bayesian_fields(field, parameters);
  RowRecord record;
  if (field.file.has("rows.zeros")) {
    record_fields(field, record);
  } else if (field.file.has("population.least_length")) {
    // Version 2 kept only this, whatever the columns were.
    Vector least;
    Vector most;
    field("population.least", least);
    field("population.most", most);
    if (least.size() == most.size() && length_tells_scale(least.cwiseAbs().cwiseMax(most.cwiseAbs())))
      field("population.least_length", record.least_length);
  }
  return JointBayesian(std::move(parameters)).with_record(record);
}

void put_verifier(const FieldWriter& field, const Verifier& verifier) {
  const Verifier::Chain& chain = verifier.chain();
  put_joint_bayesian(field, chain.model);
  put_calibration(field, chain.calibration.parameters());
  field("session_correlation", chain.session_correlation);
  if (chain.held_out) held_out_fields(field, *chain.held_out);
  if (chain.population) population_fields(field, *chain.population);
  if (chain.linkage) linkage_fields(field, *chain.linkage);
  chain_fields(field, chain);
  for (std::size_t i = 0; i < chain.stages.size(); ++i) {
    field.file.put_text(stage_name(i), std::string(kStageNames[chain.stages[i].index()]));
    visit_stage_fields(field, i, chain.stages[i]);
  }
}

Verifier get_verifier(const FieldReader& field) {
  Verifier::Chain chain{{}, get_joint_bayesian(field)};
  field.if_any("session_correlation", chain.session_correlation);
  if (field.file.has("selection.eer")) held_out_fields(field, chain.held_out.emplace());
  if (field.file.has("population.least")) {
    Population population;
    population_fields(field, population);
    chain.population = std::make_shared<const Population>(std::move(population));
  }
  ScoreCalibration::Parameters calibration = get_calibration(field);
  migrate_figures(field, chain, calibration);
  chain.calibration = ScoreCalibration(std::move(calibration));
  if (field.file.has("linkage.threshold")) linkage_fields(field, chain.linkage.emplace());
  chain_fields(field, chain);
  for (std::size_t i = 0; field.file.has(stage_name(i)); ++i) {
    Stage& stage = chain.stages.emplace_back(empty_stage(field.position(stage_name(i), kStageNames)));
    visit_stage_fields(field, i, stage);
  }
  return Verifier(std::move(chain));
}

void calibrator_fields(const auto& field, auto& inputs, auto& offset, auto& bounds, auto& centres,
                       auto& widths) {
  field("model.weights", inputs.weights);
  field("model.offset", offset);
  field("model.bounds.low", bounds.low);
  field("model.bounds.high", bounds.high);
  field("model.curve_centres", centres);
  field("model.curve_widths", widths);
  field.if_any("model.least_quality", inputs.least_quality);
  field.if_any("model.greatest_quality", inputs.greatest_quality);
}

void put_calibrator(const FieldWriter& field, const Calibrator& model) {
  std::vector<double> centres;
  std::vector<double> widths;
  for (const auto& [centre, width] : model.inputs().curves) {
    centres.push_back(centre);
    widths.push_back(width);
  }
  const ScoreCalibration::Parameters& calibration = model.calibration().parameters();
  if (!calibration.bounds) fail("a calibrator without bounds cannot be saved");
  calibrator_fields(field, model.inputs(), calibration.line.offset, *calibration.bounds, centres, widths);
  put_figures(field, calibration.validation);
}

Calibrator get_calibrator(const FieldReader& field) {
  Calibrator::Inputs inputs;
  ScoreCalibration::Parameters calibration{.validation = get_figures(field)};
  std::vector<double> centres;
  std::vector<double> widths;
  calibrator_fields(field, inputs, calibration.line.offset, calibration.bounds.emplace(), centres, widths);
  if (centres.size() != widths.size()) fail("it is damaged: its curves' centres and widths differ in number");
  for (std::size_t j = 0; j < centres.size(); ++j) inputs.curves.push_back({centres[j], widths[j]});
  return {std::move(inputs), ScoreCalibration(std::move(calibration))};
}

}  // namespace

ModelKind calibrator_kind() {
  return ModelKind::of("calibrator", "Calibrator", put_calibrator, get_calibrator);
}

std::vector<ModelKind> verification_kinds() {
  return {ModelKind::of("joint_bayesian", "JointBayesian", put_joint_bayesian, get_joint_bayesian),
          ModelKind::of("verifier", "Verifier", put_verifier, get_verifier)};
}

void put_selection(const FieldWriter& field, const std::optional<Selection>& selection) {
  if (!selection) return;
  selection_fields(field, *selection);
  later_selection_fields(field, *selection);
}

std::optional<Selection> get_selection(const FieldReader& field) {
  std::optional<Selection> selection;
  if (field.file.has("selection.components")) selection_fields(field, selection.emplace());
  if (selection && field.file.has("selection.warp")) {
    later_selection_fields(field, *selection);
  } else if (selection && field.file.has("selection.rank_warp")) {
    bool is_ranked = false;
    field("selection.rank_warp", is_ranked);
    selection->choices.warp = is_ranked ? ColumnWarp::rank : ColumnWarp::none;
    field("selection.kernel_features", selection->choices.kernel_features);
  }
  return selection;
}

}  // namespace lingauss
