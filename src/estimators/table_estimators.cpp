// The estimators of tables, as hosts know them. After a change here, run scripts/generate.

#include "estimators/option_list.h"
#include "lingauss/bayesian_pca.h"
#include "lingauss/factor_analysis.h"
#include "lingauss/imputer.h"
#include "lingauss/mixture.h"
#include "lingauss/ppca.h"

namespace lingauss {
namespace {

void list_standardize(OptionList& option, std::optional<bool>& field) {
  option.choice(
      "standardize", field, {{"auto", std::nullopt}, {true, true}, {false, false}},
      "Fit columns scaled to unit variance. By default that is done where their units plainly differ. "
      "Results are in the data's own units either way.");
}

/// What the latent models and their mixtures share.
void list_checks(OptionList& option, auto& options) {
  option.flag("trust_input", options.trust_input,
              "Take as samples what would stop the fit: a code for a gap, a row counter, a row of totals.");
  option.flag("keep_support", options.keep_support,
              "Keep fills within a column's bounds, such as 0 for an amount. Otherwise they are plain "
              "conditional means.");
  if constexpr (requires { options.diagnostics; }) {
    option.flag(
        "diagnostics", options.diagnostics,
        "Try the fit on held-out rows, so that intervals and p-values hold, and keep the figures for a "
        "report. Otherwise the parameters are taken as known.");
  }
  if constexpr (requires { options.observations; }) {
    option.number("n_observations", options.observations, whole_from(2), {{kNone, std::nullopt}},
                  "The table is the covariance or correlation matrix of this many rows.");
  }
}

void list_curve(OptionList& option, DetectionLimit& limit) {
  option.choice(
      "detection_curve", limit.has_curve, {{"auto", std::nullopt}, {true, true}, {false, false}},
      "Whether the chance of a gap rises as the value falls, as in mass spectrometry. `'auto'` says so "
      "where columns of one kind have more gaps the lower they are.");
}

/// What a table's gaps mean.
void list_gaps(OptionList& option, DetectionLimit& limit) {
  option.detection_limit(limit);
  bool takes_sparse = false;  // The host acts on it: the library's sparse rows always have gaps.
  option.choice(
      "sparse", takes_sparse, {{kNone, false}, {"gaps", true}},
      "With `'gaps'`, the absent cells of a sparse matrix are gaps, and its stored zeros are values.");
  list_curve(option, limit);
}

void list_ppca(OptionList& option, PpcaOptions& options) {
  option.number(
      "n_components", options.components, whole_from(0), {{"auto", std::nullopt}},
      "The rank. `'auto'` uses Minka's evidence for complete rows and BIC for rows with gaps, which "
      "held-out cells check where rows are few. It can answer 0.");
  option.choice(
      "method", options.method,
      {{"auto", PpcaMethod::automatic}, {"closed_form", PpcaMethod::closed_form}, {"em", PpcaMethod::em}},
      "The closed form needs complete rows. EM takes gaps, and its cost is linear in the number of "
      "columns. `'auto'` takes the cheaper.");
  list_standardize(option, options.standardize);
  option.seed(options.seed, "Seeds the start.");
  option.number("tol", options.tolerance, real_from(0), {},
                "With gaps, EM stops when a step promises less than this, in nats for each observed cell. "
                "Without them, it stops when the eigenvectors' relative residuals are below this.");
  option.number("max_iter", options.max_iterations, whole_from(1), {}, "The most steps.");
  list_gaps(option, options.detection_limit);
  list_checks(option, options);
}

void list_factor_analysis(OptionList& option, FactorAnalysisOptions& options) {
  option.number("n_components", options.components, whole_from(0), {{"auto", std::nullopt}},
                "The number of factors. `'auto'` uses BIC, and can answer 0.");
  option.choice("rotation", options.rotation,
                {{kNone, FactorRotation::none},
                 {"varimax", FactorRotation::varimax},
                 {"quartimax", FactorRotation::quartimax},
                 {"oblimin", FactorRotation::oblimin},
                 {"promax", FactorRotation::promax}},
                "Turns the loadings of the standardised columns so that they are easier to read. It changes "
                "no density or imputation. `'oblimin'` and `'promax'` let the factors correlate.");
  option.flag("kaiser", options.kaiser,
              "Kaiser's normalisation: the rotation weighs each column alike, as in SPSS and R's factanal.");
  option.seed(options.seed, "Seeds the restarts, which guard against local optima.");
  option.number("tol", options.tolerance, real_from(0), {},
                "The fit stops when a step promises less than this, in nats for each observed cell.");
  option.number("max_iter", options.max_iterations, whole_from(1), {}, "The most steps from each start.");
  list_gaps(option, options.detection_limit);
  list_checks(option, options);
}

void list_bayesian_pca(OptionList& option, BayesianPcaOptions& options) {
  option.number("max_components", options.max_components, whole_from(0), {{kNone, std::nullopt}},
                "The most components to keep. With `none`, the table's shape and its share of gaps set the "
                "limit.");
  list_standardize(option, options.standardize);
  option.seed(options.seed, "Seeds the start.");
  option.number(
      "tol", options.tolerance, real_from(0), {},
      "The fit stops when a step raises the bound by less than this, in nats for each observed cell.");
  option.number("max_iter", options.max_iterations, whole_from(1), {}, "The most steps.");
  list_gaps(option, options.detection_limit);
  list_checks(option, options);
}

void list_mixture(OptionList& option, MixtureOptions& options) {
  option.number("n_clusters", options.clusters, whole_from(1), {{"auto", std::nullopt}},
                "The number of clusters. `'auto'` uses BIC on a bounded sample of the rows.");
  option.number("n_components", options.components, whole_from(0), {{"auto", std::nullopt}},
                "The rank of every cluster. `'auto'` uses BIC too.");
  option.choice("noise", options.noise,
                {{"shared", MixtureNoise::shared}, {"diagonal", MixtureNoise::diagonal}},
                "A cluster has one noise variance for all columns, as in PPCA, or one for each, as in factor "
                "analysis.");
  option.seed(options.seed, "Seeds the start.");
  option.number("tol", options.tolerance, real_from(0), {},
                "The fit stops when a step gains less than this, in nats for each observed cell.");
  option.number("max_iter", options.max_iterations, whole_from(1), {}, "The most steps.");
  list_standardize(option, options.standardize);
  list_checks(option, options);
}

void list_imputer(OptionList& option, ImputerOptions& options) {
  option.number("n_clusters", options.clusters, whole_from(1), {{"auto", std::nullopt}},
                "The clusters of each mixture. `'auto'` chooses on held-out cells.");
  option.choice(
      "warp", options.warp,
      {{"auto", std::nullopt}, {kNone, Warp::none}, {"log", Warp::log}, {"rank", Warp::rank}},
      "What the numbers go through before they are taken to be Gaussian. `'log'` is for skewed columns "
      "that are never negative, and `'rank'` gives normal scores.");
  option.flag("robust", options.robust, "Discount outlying cells. They are reported, and never changed.");
  option.columns("categorical", options.categorical_columns,
                 "Further columns to take as categories, such as numbers that are codes. Text and booleans "
                 "always are, except for dates and text with too many different values.");
  option.columns_of_host("ordered", options.ordered_columns);
  option.detection_limit(options.detection_limit);
  option.flag(
      "keep_support", options.keep_support,
      "Keep to the values that a column can take: whole numbers, its codes, its floor and its ceiling. "
      "Otherwise fills are plain conditional means.");
  option.flag(
      "add_indicator", options.add_indicator,
      "Append a column of 0 and 1 for each column that had gaps in the fit, with 1 where it was filled.");
  option.flag("keep_empty_features", options.keep_empty_features,
              "Fill a column in which nothing was observed with 0. Otherwise it stays empty.");
  option.flag(
      "trust_input", options.trust_input,
      "Take for a measurement what would stop the fit: a code for a gap, or zeros among intensities.");
  option.seed(options.seed, "Seeds the held-out cells and the starts.");
  option.column(
      "groups", options.group_keys,
      "A column whose equal values mark related rows, such as a patient's visits. `'auto'` tries columns "
      "of text with many repeated values. It holds only where held-out cells gain.");
  option.column(
      "time", options.time_keys,
      "A column of dates, times or numbers along which the rows drift. `'auto'` tries columns of dates "
      "and times. It holds only where held-out cells gain.");
  list_curve(option, options.detection_limit);
}

}  // namespace

std::vector<EstimatorKind> table_estimators() {
  return {
      with_options({.name = "Imputer",
                    .short_name = "imputer",
                    .summary = "Fit an imputer that tunes itself. The table may hold categories.",
                    .reads_once = true},
                   list_imputer, fit_imputer),
      with_options({"PPCA", "ppca", "Fit probabilistic PCA to a table, which may have gaps."}, list_ppca,
                   fit_ppca),
      with_options({"FactorAnalysis", "fa",
                    "Fit factor analysis, where each column has its own noise. The table may have gaps."},
                   list_factor_analysis, fit_factor_analysis),
      with_options({"BayesianPCA", "bpca",
                    "Fit Bayesian PCA, which finds its own rank. Its intervals allow for having few rows."},
                   list_bayesian_pca, fit_bayesian_pca),
      with_options({"MixturePPCA", "mixture",
                    "Fit clusters, each a PPCA or a factor analysis. The table may have gaps."},
                   list_mixture, fit_mixture),
  };
}

}  // namespace lingauss
