#include "io/model_tensors.h"

#include <array>

#include "io/input.h"
#include "verifier/stages.h"

namespace lingauss {
namespace {

// Each list is in the order of its enumeration.
using Names = std::vector<std::string_view>;
Names names_of(Pooling /*value*/) { return {"after_stages", "before_stages"}; }
Names names_of(Rescaling /*value*/) { return {"none", "weighted", "kaldi", "simple"}; }
Names names_of(Standardization /*value*/) { return {"none", "scale", "soften"}; }
Names names_of(BetweenTarget /*value*/) { return {"identity", "total"}; }
Names names_of(LowRankGaussian::Kind /*value*/) { return {"ppca", "factor_analysis", "bayesian_pca"}; }
Names names_of(bool /*value*/) { return {"false", "true"}; }

template <class T>
concept Named = requires(T value) { names_of(value); } && (std::is_enum_v<T> || std::is_same_v<T, bool>);

struct Putter {
  TensorFile& file;

  template <class T>
  void operator()(const std::string& name, const T& value) const {
    if constexpr (Named<T>) {
      file.put_text(name, std::string(names_of(value)[static_cast<std::size_t>(value)]));
    } else if constexpr (std::is_same_v<T, int>) {
      file.put(name, Index{value});
    } else {
      file.put(name, value);
    }
  }
};

struct Getter {
  const TensorFile& file;

  [[nodiscard]] std::size_t position(const std::string& name, std::span<const std::string_view> names) const {
    const auto found = std::ranges::find(names, file.text_of(name));
    if (found == names.end()) fail("it is damaged: ", name, " is ", in_quotes(file.text_of(name)));
    return found - names.begin();
  }

  template <class T>
  void operator()(const std::string& name, T& value) const {
    if constexpr (Named<T>) {
      value = static_cast<T>(position(name, names_of(T{})));
    } else if constexpr (std::is_same_v<T, int>) {
      value = static_cast<int>(file.matrix_of<Index>(name, 0)(0, 0));
    } else {
      file.get(name, value);
    }
  }
};

// One list of fields serves both directions, so that the two cannot drift apart.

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

template <class Step>
void stage_fields(const auto& field, const std::string& name, Step& step) {
  if constexpr (std::is_same_v<std::remove_const_t<Step>, ColumnScaling>) {
    field(name + ".centre", step.centre);
    field(name + ".scale", step.scale);
    field(name + ".soften", step.soften);
  } else if constexpr (std::is_same_v<std::remove_const_t<Step>, AffineMap>) {
    field(name + ".linear", step.linear);
    field(name + ".offset", step.offset);
  } else {
    field(name + ".length", step.length);
    field(name + ".column_energy", step.column_energy);
  }
}

void latent_fields(const auto& field, auto& parameters) {
  field("kind", parameters.kind);
  field("model.mean", parameters.mean);
  field("model.loadings", parameters.loadings);
  field("model.noise_variance", parameters.noise_variance);
  field("model.uncertainty", parameters.uncertainty);
  field("findings.ranks", parameters.findings.ranks);
  field("findings.rank_evidence", parameters.findings.rank_evidence);
  field("findings.heywood_columns", parameters.findings.heywood_columns);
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

std::string stage_name(std::size_t number) { return "stage." + std::to_string(number); }

void put_parameters(const Putter& put, const JointBayesian& model) {
  put.file.put_text("kind", "joint_bayesian");
  joint_bayesian_fields(put, model.parameters());
}

void put_parameters(const Putter& put, const Verifier& verifier) {
  put.file.put_text("kind", "verifier");
  const Verifier::Chain& chain = verifier.chain();
  joint_bayesian_fields(put, chain.model.parameters());
  chain_fields(put, chain);
  for (std::size_t i = 0; i < chain.stages.size(); ++i) {
    put.file.put_text(stage_name(i), std::string(kStageNames[chain.stages[i].index()]));
    std::visit([&](const auto& step) { stage_fields(put, stage_name(i), step); }, chain.stages[i]);
  }
}

void put_parameters(const Putter& put, const LowRankGaussian& model) {
  latent_fields(put, model.parameters());
}

SavedModel::Model get_parameters(const Getter& get) {
  const std::string& kind = get.file.text_of("kind");
  if (kind != "joint_bayesian" && kind != "verifier") {
    LowRankGaussian::Parameters parameters;
    latent_fields(get, parameters);
    return LowRankGaussian(std::move(parameters));
  }
  JointBayesian::Parameters parameters;
  joint_bayesian_fields(get, parameters);
  Verifier::Chain chain{{}, JointBayesian(std::move(parameters))};
  if (kind == "joint_bayesian") return chain.model;
  chain_fields(get, chain);
  for (std::size_t i = 0; get.file.has(stage_name(i)); ++i) {
    const std::array<Stage, 3> blanks{ColumnScaling(), AffineMap(), LengthScaling()};
    Stage& stage = chain.stages.emplace_back(blanks[get.position(stage_name(i), kStageNames)]);
    std::visit([&](auto& step) { stage_fields(get, stage_name(i), step); }, stage);
  }
  return Verifier(std::move(chain));
}

}  // namespace

void put_model(TensorFile& file, const SavedModel& saved) {
  const Putter put{file};
  std::visit([&](const auto& model) { put_parameters(put, model); }, saved.model);
  summary_fields(put, saved.summary);
  if (saved.selection) selection_fields(put, *saved.selection);
  put("columns", saved.columns);
  file.put_text("options", saved.options);
}

SavedModel get_model(const TensorFile& file) {
  const Getter get{file};
  SavedModel saved{get_parameters(get)};
  summary_fields(get, saved.summary);
  if (file.has("selection.components")) selection_fields(get, saved.selection.emplace());
  get("columns", saved.columns);
  const Index columns = std::visit([](const auto& model) { return model.columns(); }, saved.model);
  if (!saved.columns.empty() && std::ssize(saved.columns) != columns) {
    fail("it has ", saved.columns.size(), " names for ", columns, " columns");
  }
  saved.options = file.text_of("options");
  return saved;
}

}  // namespace lingauss
