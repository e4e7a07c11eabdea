#include "identity/fit.h"

#include <cmath>

#include "identity/expectation.h"

namespace lingauss {
namespace {

// Each is relative to the columns' own within-identity spread.
constexpr double kLeastEigenvalue = 1e-10;
constexpr double kExactConstraint = 1e-4;

/// The directions in which samples of one identity vary.
struct Subspace {
  Frame frame;  // Its origin is the average identity, and S / N is I in it.
  Vector deviations;
  /// There were too few rows to show every direction, so those left out are not known to be still.
  bool limited_by_rows = false;
};

Subspace find_subspace(const IdentityStatistics& statistics, const std::vector<bool>& usable,
                       const Execution& execution) {
  const auto samples = static_cast<double>(statistics.complete_rows());
  Vector deviations = (statistics.scatter().diagonal() / samples).cwiseSqrt();
  if (!deviations.allFinite()) fail("the values are too large: their squares overflow");
  Vector scale = Vector::Zero(deviations.size());
  for (Index j = 0; j < scale.size(); ++j) {
    if (usable[j]) scale[j] = 1 / deviations[j];
    if (!usable[j]) deviations[j] = 1;
  }
  const auto [values, vectors] =
      statistics.scatter().spectrum(scale / std::sqrt(samples), kLeastEigenvalue, execution);
  const Vector roots = values.cwiseSqrt();
  const Vector unscale = (scale.array() > 0).select(deviations, 0);
  const auto identities = std::ranges::count_if(statistics.counts(), [](Index count) { return count > 0; });
  return {{average_identity(statistics), scale.asDiagonal() * vectors * roots.cwiseInverse().asDiagonal(),
           unscale.asDiagonal() * vectors * roots.asDiagonal(), Vector::Zero(values.size())},
          deviations,
          values.size() >= statistics.complete_rows() - identities};
}

/// EM over the missing cells, from `frame`. Each E-step is followed by one step of the complete-data method.
Estimate refine_with_gaps(const IdentityStatistics& statistics, Frame frame, const Vector& deviations,
                          const Vector& residual_deviations, const JointBayesianOptions& options,
                          const Execution& execution) {
  Estimate result{std::move(frame), {}, 0, false};
  while (true) {
    const Frame& now = result.frame;
    const JointBayesian model({now.origin, now.projection, now.basis, now.psi, residual_deviations});
    auto [moments, likelihood] = expect_gaps(statistics, model, now.log_within, execution);
    const double samples = moments.between.samples();
    result.converged = !result.history.empty() &&
                       likelihood - result.history.back() < options.tolerance * samples * model.directions();
    result.history.push_back(likelihood);
    if (result.converged || result.iterations == iteration_limit(options)) return result;
    // Filling in hides a dependence between columns, which EM then finds. This keeps W invertible.
    const Matrix scaled = deviations.asDiagonal() * now.projection;
    moments.within += samples * kExactConstraint * kExactConstraint * gram(scaled, execution);
    result.frame = now.then(em_step(moments, now.psi, execution), execution);
    poll(execution, {"EM steps with gaps", ++result.iterations});
  }
}

void check_options(const JointBayesianOptions& options) {
  if (!(options.tolerance >= 0)) fail("the tolerance is ", options.tolerance, "; it cannot be negative");
  if (iteration_limit(options) < 1) fail("the most iterations allowed must be at least 1");
}

}  // namespace

void require_learnable(const std::vector<Index>& counts) {
  const Index rows = std::reduce(counts.begin(), counts.end());
  const Index identities = std::ranges::count_if(counts, [](Index count) { return count > 0; });
  if (rows == 0) fail("no row has an observed value");
  if (identities < 2) {
    fail("the data has ", rows, " sample", rows == 1 ? "" : "s",
         " of a single identity (one class); at least two identities are needed");
  }
  if (rows == identities) {
    fail("every identity has one sample, so within-identity variation cannot be learned. ",
         "Some identities need two or more");
  }
}

std::vector<bool> usable_columns(const IdentityStatistics& statistics) {
  const Index repeated = std::ranges::count_if(statistics.counts(), [](Index count) { return count > 1; });
  const Index needed = std::min(VaryingColumns::kEnough, repeated);
  const Vector scatter = statistics.scatter().diagonal();
  std::vector<bool> usable(statistics.columns());
  for (Index j = 0; j < statistics.columns(); ++j) {
    usable[j] = statistics.varying().identities(j) >= needed && scatter[j] > 1e-290;  // Else it underflows.
  }
  if (std::ranges::count(usable, true) == 0) {
    fail("no column varies within ", needed, " or more identities, so within-identity variation cannot be ",
         "learned. Are the samples of each identity copies of one another?");
  }
  return usable;
}

bool identities_differ(const Moments& moments, const Execution& execution) {
  // Pillai's trace, against its exact mean and variance where all identities are one.
  const double n = moments.between.samples();
  const double k = moments.between.identities();
  const Index size = moments.within.rows();
  const auto r = static_cast<double>(size);
  const Matrix sums = moments.between.weighted_gram(1, execution);
  const Vector total = sums.row(size).head(size);
  Matrix between = sums.topLeftCorner(size, size) - total.lazyProduct(total.transpose()) / n;
  Matrix lower = between + moments.within;
  if (!try_cholesky(lower)) return true;  // The means dwarf the variation.
  solve_cholesky(lower, between);
  const double mean = r * (k - 1) / (n - 1);
  const double variance = 2 * mean * (n - k) * (n - 1 - r) / ((n - 1) * (n + 1) * (n - 2));
  // The trace cannot pass min(r, k - 1), so with very few rows it can show nothing either way.
  const double convincing = mean + 3 * std::sqrt(variance);
  return between.trace() > convincing || convincing >= std::min(r, k - 1);
}

JointBayesianFit fit_statistics(const IdentityStatistics& statistics, const Dataset& data,
                                const JointBayesianOptions& options, const Execution& execution) {
  const bool gaps = statistics.has_gaps();
  if (gaps && options.method != JointBayesianMethod::em) {
    fail("the data has missing values (NaN), which only the method 'em' can fit");
  }
  const IdentityStatistics filled = gaps ? statistics.filled_in(execution) : IdentityStatistics();
  const IdentityStatistics& complete = gaps ? filled : statistics;
  require_learnable(complete.counts());
  const std::vector<bool> usable = usable_columns(complete);
  const Subspace subspace = find_subspace(complete, usable, execution);
  const Frame& outer = subspace.frame;
  const Moments moments{complete.scatter().project(outer.projection, execution),
                        group_means(complete, outer.origin, execution)
                            .transformed(Vector::Zero(complete.columns()), outer.projection, execution)};
  const Vector residual_deviations = subspace.deviations * (subspace.limited_by_rows ? 1 : kExactConstraint);

  Estimate result =
      gaps ? Estimate{moment_estimate(moments, execution)} : estimate(moments, options, execution);
  result.frame = outer.then(result.frame, execution);
  if (gaps) {
    result = refine_with_gaps(statistics, result.frame, subspace.deviations, residual_deviations, options,
                              execution);
  }
  JointBayesian model = to_model(result.frame, residual_deviations);

  FitSummary summary{.rows = complete.complete_rows(),
                     .identities = static_cast<Index>(moments.between.identities()),
                     .iterations = result.iterations,
                     .converged = result.converged};
  // The history is in the subspace's coordinates. This is the change of volume to the data's own.
  const double volume =
      static_cast<double>(summary.rows) * (frame_of(model).log_within - result.frame.log_within);
  for (const double value : result.history) summary.log_likelihood_history.push_back(value - volume / 2);
  summary.log_likelihood = summary.log_likelihood_history.back();

  if (!subspace.limited_by_rows && !identities_differ(moments, execution)) {
    summary.warnings.emplace_back(kChanceWarning);
  }
  // A constant column is no loss. One that tells identities apart, yet cannot be modelled, is worth a word.
  for (Index j = 0; j < complete.columns(); ++j) {
    if (usable[j] || complete.varying().identities(j) > 0) continue;
    for (Index k = 0; k < complete.identities(); ++k) {
      if (complete.counts()[k] == 0 || complete.means()(k, j) == outer.origin[j]) continue;
      summary.warnings.push_back(
          text("The fit leaves out ", data.describe_column(j),
               ", and any like it: it differs between identities but never within one."));
      return {std::move(model), std::move(summary)};
    }
  }
  return {std::move(model), std::move(summary)};
}

JointBayesianFit fit_joint_bayesian(const Dataset& data, const JointBayesianOptions& options,
                                    const Execution& execution) {
  check_options(options);
  IdentityStatistics statistics;
  data.run(statistics, execution);
  return fit_statistics(statistics, data, options, execution);
}

}  // namespace lingauss
