#include "lingauss/fill_check.h"
#include "models.h"
#include "routines.h"

namespace lingauss::r {
namespace {

template <class Model>
const Model& model_from(SEXP handle) {
  return std::get<Model>(file_from(handle).model);
}

/// Calls `use` with the model, which is one of `Model` and `Others`.
template <class Model, class... Others>
cpp11::sexp visit_model(SEXP handle, const auto& use) {
  if constexpr (sizeof...(Others) > 0) {
    if (!std::holds_alternative<Model>(file_from(handle).model)) return visit_model<Others...>(handle, use);
  }
  return use(model_from<Model>(handle));
}

/// The table in the form that this kind of model takes.
Cells cells_for(const auto& /*model*/, const Table& table) { return table.cells(); }
Rows cells_for(const Mixture& /*model*/, const Table& table) { return table.values; }

std::uint64_t seed_from(SEXP seed) { return static_cast<std::uint64_t>(cpp11::as_cpp<double>(seed)); }

cpp11::sexp impute_table(SEXP handle, SEXP table, SEXP with_deviations, SEXP threads) {
  const Table rows = table_from(table);
  return visit_model<LowRankGaussian, Mixture, Imputer>(handle, [&]<class Model>(const Model& model) {
    const Imputation<double> filled =
        model.impute(cells_for(model, rows), cpp11::as_cpp<bool>(with_deviations), execution_from(threads));
    if constexpr (std::is_same_v<Model, LowRankGaussian>) {
      FillCheck check(model);
      check.add(rows.values, filled.values);
      warn_of(check.warnings(file_from(handle).columns));
    }
    return Fields{"values"_nm = to_r(filled.values), "std"_nm = to_r(filled.deviations)}.list();
  });
}

cpp11::sexp sample_gaps(SEXP handle, SEXP table, SEXP draws, SEXP seed, SEXP threads) {
  const Table rows = table_from(table);
  return visit_model<LowRankGaussian, Mixture, Imputer>(handle, [&](const auto& model) {
    return to_r(model.sample_missing(cells_for(model, rows), cpp11::as_cpp<int>(draws), seed_from(seed), 0,
                                     execution_from(threads)));
  });
}

cpp11::sexp sample_rows(SEXP handle, SEXP count, SEXP seed, SEXP threads) {
  return visit_model<LowRankGaussian, Mixture>(handle, [&](const auto& model) {
    return to_r(model.sample(cpp11::as_cpp<int>(count), seed_from(seed), 0, execution_from(threads)));
  });
}

cpp11::sexp log_densities(SEXP handle, SEXP table, SEXP threads) {
  const Table rows = table_from(table);
  return visit_model<LowRankGaussian, Mixture>(handle, [&](const auto& model) {
    return to_r(model.log_density(cells_for(model, rows), execution_from(threads)));
  });
}

cpp11::sexp latent_scores(SEXP handle, SEXP table, SEXP threads) {
  const auto& model = model_from<LowRankGaussian>(handle);
  return to_r(model.transform(cells_for(model, table_from(table)), execution_from(threads)));
}

cpp11::sexp score_limit(SEXP handle, SEXP level) {
  return to_r(model_from<LowRankGaussian>(handle).score_limit(cpp11::as_cpp<double>(level)));
}

/// An object that an earlier release saved lacks the newer fields.
cpp11::sexp latent_fields(SEXP handle) {
  Fields fields;
  describe(model_from<LowRankGaussian>(handle), fields);
  return fields.list();
}

cpp11::sexp reconstruct_rows(SEXP handle, SEXP latent, SEXP threads) {
  return to_r(model_from<LowRankGaussian>(handle).reconstruct(matrix_from(latent), execution_from(threads)));
}

cpp11::sexp cluster_probabilities(SEXP handle, SEXP table, SEXP threads) {
  return to_r(model_from<Mixture>(handle).probabilities(table_from(table).values, execution_from(threads)));
}

cpp11::sexp fill_intervals(SEXP handle, SEXP table, SEXP level, SEXP threads) {
  const Table rows = table_from(table);
  return visit_model<LowRankGaussian, Imputer>(handle, [&](const auto& model) {
    const auto [low, high] =
        model.interval(rows.cells(), cpp11::as_cpp<double>(level), execution_from(threads));
    return Fields{"low"_nm = to_r(low), "high"_nm = to_r(high)}.list();
  });
}

cpp11::sexp diagnose_rows(SEXP handle, SEXP table, SEXP threads) {
  const Diagnosis found =
      model_from<LowRankGaussian>(handle).diagnose(table_from(table).cells(), execution_from(threads));
  return Fields{"t2"_nm = to_r(found.t2), "spe"_nm = to_r(found.spe), "p_value"_nm = to_r(found.p_value),
                "cell_scores"_nm = to_r(found.cell_scores)}
      .list();
}

cpp11::sexp warn_of_outliers(SEXP handle, SEXP table) {
  Warnings warnings;
  static_cast<void>(model_from<Imputer>(handle).outliers(table_from(table).cells(), &warnings));
  warn_of(warnings.messages(file_from(handle).columns));
  return R_NilValue;
}

}  // namespace

void describe(const LowRankGaussian& model, Fields& fields) {
  const LatentComponents components = model.components();
  fields.add(
      {"n_components"_nm = static_cast<int>(model.rank()), "mean"_nm = to_r(model.mean()),
       "loadings"_nm = to_r(model.loadings()), "noise_variance"_nm = to_r(model.noise_variance()),
       "components"_nm = to_r(components.directions), "explained_variance"_nm = to_r(components.variances),
       "explained_variance_ratio"_nm = to_r(components.shares), "ranks"_nm = to_r(model.findings().ranks),
       "rank_evidence"_nm = to_r(model.findings().rank_evidence),
       "heywood_columns"_nm = to_r(model.findings().heywood_columns)});
  const StandardizedSolution solution = model.standardized();
  fields.add({"standardized"_nm = model.is_standardized(),
              "standardized_loadings"_nm = to_r(solution.loadings),
              "communalities"_nm = to_r(solution.communalities),
              "variance_shares"_nm = to_r(solution.variance_shares),
              "eigenvalues"_nm = to_r(model.findings().eigenvalues),
              "deviation_scale"_nm = to_r(model.parameters().deviation_scale)});
  if (const auto& fit = model.findings().fit_statistics) {
    fields.add("fit_statistics", Fields{"chi_square"_nm = to_r(fit->chi_square), "df"_nm = to_r(fit->df),
                                        "p_value"_nm = to_r(fit->p_value), "rmsea"_nm = to_r(fit->rmsea),
                                        "tli"_nm = to_r(fit->tli), "kmo"_nm = to_r(fit->kmo)}
                                     .list());
  }
  if (const std::optional<DetectionCurve> curve = model.detection_curve())
    fields.add("detection_curve",
               Fields{"centre"_nm = to_r(curve->centre), "width"_nm = to_r(curve->width)}.list());
  const Matrix& correlations = model.parameters().factor_correlations;
  fields.add(
      "factor_correlations",
      to_r(correlations.size() > 0 ? correlations : Matrix(Matrix::Identity(model.rank(), model.rank()))));
}

void describe(const Mixture& model, Fields& fields) {
  std::vector<cpp11::sexp> clusters;
  for (const LowRankGaussian& cluster : model.clusters()) {
    clusters.push_back(Fields{"mean"_nm = to_r(cluster.mean()), "loadings"_nm = to_r(cluster.loadings()),
                              "noise_variance"_nm = to_r(cluster.noise_variance())}
                           .list());
  }
  fields.add({"n_components"_nm = static_cast<int>(model.rank()), "weights"_nm = to_r(model.weights()),
              "clusters"_nm = list_of(clusters), "standardized"_nm = model.clusters()[0].is_standardized()});
}

void describe(const Imputer& model, Fields& fields) {
  const Imputer::Parameters& parameters = model.parameters();
  const RelatedRows& related = parameters.related;
  fields.add(
      "related",
      Fields{"group"_nm = to_r(static_cast<double>(related.keys.group)), "time"_nm = to_r(related.keys.time),
             "group_gain"_nm = to_r(related.group_gain), "time_gain"_nm = to_r(related.time_gain),
             "constant_columns"_nm = to_r(related.constant_columns)}
          .list());
  if (const ImputerCurve& curve = parameters.curve; !curve.empty()) {
    const double unit = curve.takes_logarithms ? std::log(2.0) : 1;
    fields.add("detection_curve",
               Fields{"centre"_nm = to_r(curve.shape.centre / unit),
                      "width"_nm = to_r(curve.shape.width / unit), "chance"_nm = to_r(curve.shape.chance),
                      "rank_correlation"_nm = to_r(curve.shape.rank_correlation),
                      "in_log2"_nm = curve.takes_logarithms}
                   .list());
  }
  std::vector<double> weights;
  std::vector<std::string> warps;
  std::vector<Index> clusters;
  std::vector<double> shrinkages;
  for (const ImputerMember& member : parameters.members) {
    const Warp warp = parameters.codings[member.coding].warp;
    weights.push_back(member.weight);
    warps.emplace_back(warp == Warp::log ? "log" : warp == Warp::rank ? "rank" : "none");
    clusters.push_back(member.cluster_rows.size());
    shrinkages.push_back(member.shrinkage);
  }
  const Fields members{"weight"_nm = to_r(weights), "warp"_nm = warps, "n_clusters"_nm = to_r(clusters),
                       "shrinkage"_nm = to_r(shrinkages)};
  const ImputerValidation& held_out = parameters.validation;
  const Vector& boosted = parameters.boosting.weights;
  fields.add("indicated_columns", to_r(parameters.indicated_columns));
  fields.add(
      "selection",
      Fields{"members"_nm = members.list(),
             "tree_weight"_nm = to_r(boosted.size() > 0 ? boosted.mean() : 0.0),
             "n_held_out_cells"_nm = to_r(static_cast<double>(held_out.cells)),
             "error"_nm = to_r(held_out.number_error), "mean_error"_nm = to_r(held_out.mean_error),
             "category_error"_nm = to_r(held_out.category_error), "mode_error"_nm = to_r(held_out.mode_error),
             "column_errors"_nm = to_r(held_out.column_errors)}
          .list());
}

void add_tables(Routines& routines) {
  routines.add<impute_table>("impute");
  routines.add<sample_gaps>("sample_missing");
  routines.add<sample_rows>("sample");
  routines.add<log_densities>("log_density");
  routines.add<latent_scores>("latent_scores");
  routines.add<score_limit>("score_limit");
  routines.add<latent_fields>("latent_fields");
  routines.add<reconstruct_rows>("reconstruct");
  routines.add<cluster_probabilities>("probabilities");
  routines.add<fill_intervals>("interval");
  routines.add<diagnose_rows>("diagnose");
  routines.add<warn_of_outliers>("warn_of_outliers");
}

}  // namespace lingauss::r
