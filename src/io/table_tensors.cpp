#include "io/model_kinds.h"

namespace lingauss {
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
}

void put_low_rank(const FieldWriter& field, const LowRankGaussian& model) {
  low_rank_fields(field, model.parameters());
}

/// Three kinds share the class `LowRankGaussian`.
ModelKind low_rank_kind(std::string_view name, std::string_view estimator, LowRankGaussian::Kind which) {
  ModelKind kind = ModelKind::of(name, estimator, put_low_rank, [which](const FieldReader& field) {
    LowRankGaussian::Parameters parameters{.kind = which};
    low_rank_fields(field, parameters);
    return LowRankGaussian(std::move(parameters));
  });
  kind.holds = [which](const AnyModel& model) {
    const auto* low_rank = std::get_if<LowRankGaussian>(&model);
    return low_rank != nullptr && low_rank->kind() == which;
  };
  return kind;
}

}  // namespace

std::vector<ModelKind> table_kinds() {
  using Kind = LowRankGaussian::Kind;
  return {low_rank_kind("ppca", "PPCA", Kind::ppca),
          low_rank_kind("factor_analysis", "FactorAnalysis", Kind::factor_analysis),
          low_rank_kind("bayesian_pca", "BayesianPCA", Kind::bayesian_pca)};
}

}  // namespace lingauss
