#include "io/model/model_kinds.h"

namespace lingauss {

template <>
inline constexpr std::array kValueNames<LowRankGaussian::Kind>{"ppca", "factor_analysis", "bayesian_pca"};

namespace {

void low_rank_fields(const auto& field, auto& parameters) {
  field("model.mean", parameters.mean);
  field("model.loadings", parameters.loadings);
  field("model.noise_variance", parameters.noise_variance);
  field("model.uncertainty", parameters.uncertainty);
  field("findings.ranks", parameters.findings.ranks);
  field("findings.rank_evidence", parameters.findings.rank_evidence);
  field("findings.heywood_columns", parameters.findings.heywood_columns);
  field.if_any("findings.observed_range", parameters.findings.observed_range);
  field.if_any("findings.observed_counts", parameters.findings.observed_counts);
  field.if_any("model.detection_limits", parameters.detection_limits);
  field.if_any("model.detection_widths", parameters.detection_edges.widths);
  if (parameters.detection_edges.widths.size() > 0)
    field("model.gap_chance", parameters.detection_edges.chance);
  field.if_any("model.factor_correlations", parameters.factor_correlations);
  possible_value_fields(field, "model.possible", parameters.possible_values);
}

void diagnostic_fields(const auto& field, auto& parameters) {
  field("model.deviation_scale", parameters.deviation_scale);
  distribution_fields(field, "model.held_out_distances", parameters.held_out_distances);
  field("findings.eigenvalues", parameters.findings.eigenvalues);
  field("findings.eigenvalue_rows", parameters.findings.eigenvalue_rows);
}

void fit_statistic_fields(const auto& field, auto& statistics) {
  field("fit.chi_square", statistics.chi_square);
  field("fit.df", statistics.df);
  field("fit.p_value", statistics.p_value);
  field("fit.rmsea", statistics.rmsea);
  field("fit.tli", statistics.tli);
  field("fit.kmo", statistics.kmo);
}

void put_low_rank(const FieldWriter& field, const LowRankGaussian& model) {
  low_rank_fields(field, model.parameters());
  diagnostic_fields(field, model.parameters());
  if (const auto& statistics = model.findings().fit_statistics) fit_statistic_fields(field, *statistics);
}

/// Three kinds share the class `LowRankGaussian`.
ModelKind low_rank_kind(std::string_view name, std::string_view estimator, LowRankGaussian::Kind which) {
  ModelKind kind = ModelKind::of(name, estimator, put_low_rank, [which](const FieldReader& field) {
    LowRankGaussian::Parameters parameters{.kind = which};
    low_rank_fields(field, parameters);
    if (field.file.has("model.deviation_scale")) diagnostic_fields(field, parameters);
    if (field.file.has("fit.chi_square"))
      fit_statistic_fields(field, parameters.findings.fit_statistics.emplace());
    return LowRankGaussian(std::move(parameters));
  });
  kind.holds = [which](const AnyModel& model) {
    const auto* low_rank = std::get_if<LowRankGaussian>(&model);
    return low_rank != nullptr && low_rank->kind() == which;
  };
  return kind;
}

void cluster_fields(const auto& field, Index cluster, auto& parameters) {
  const std::string name = "cluster." + std::to_string(cluster);
  field(name + ".kind", parameters.kind);
  field(name + ".mean", parameters.mean);
  field(name + ".loadings", parameters.loadings);
  field(name + ".noise_variance", parameters.noise_variance);
}

void put_mixture(const FieldWriter& field, const Mixture& mixture) {
  field("mixture.weights", mixture.weights());
  possible_value_fields(field, "mixture.possible", mixture.possible_values());
  for (Index k = 0; k < mixture.weights().size(); ++k)
    cluster_fields(field, k, mixture.clusters()[k].parameters());
}

Mixture get_mixture(const FieldReader& field) {
  Vector weights;
  field("mixture.weights", weights);
  std::vector<LowRankGaussian> clusters;
  for (Index k = 0; k < weights.size(); ++k) {
    LowRankGaussian::Parameters parameters;
    cluster_fields(field, k, parameters);
    clusters.emplace_back(std::move(parameters));
  }
  PossibleValues possible;
  possible_value_fields(field, "mixture.possible", possible);
  return {std::move(weights), std::move(clusters), std::move(possible)};
}

}  // namespace

std::vector<ModelKind> table_kinds() {
  using Kind = LowRankGaussian::Kind;
  return {low_rank_kind("ppca", "PPCA", Kind::ppca),
          low_rank_kind("factor_analysis", "FactorAnalysis", Kind::factor_analysis),
          low_rank_kind("bayesian_pca", "BayesianPCA", Kind::bayesian_pca),
          ModelKind::of("mixture", "MixturePPCA", put_mixture, get_mixture), imputer_kind()};
}

}  // namespace lingauss
