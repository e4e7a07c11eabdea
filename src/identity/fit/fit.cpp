#include "identity/fit/fit.h"

#include <cmath>

#include "base/kept_threads.h"
#include "identity/fit/diagnostics.h"
#include "identity/fit/expected_moments.h"
#include "identity/fit/rare_column_prior.h"
#include "identity/fit/row_record.h"

namespace lingauss {
namespace {

// Each is relative to the columns' own within-identity spread.
/// A variance below this is the rounding of a sum of squares, and not variation.
constexpr double kLeastEigenvalue = 1e-10;
/// The deviation given to a combination of columns that never varies: tight, but within what doubles invert.
constexpr double kExactConstraint = 1e-4;

/// The directions in which samples of one identity vary.
struct Subspace {
  DiagonalForm form;  // Its origin is the average identity, and S / N is I in it.
  Vector deviations;
  /// There were too few rows to show every direction, so those left out are not known to be still.
  bool limited_by_rows = false;

  [[nodiscard]] Vector residual_deviations() const {
    return deviations * (limited_by_rows ? 1 : kExactConstraint);
  }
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

/// EM over the missing cells, from `start`.
Estimate refine_with_gaps(const IdentityStatistics& statistics, DiagonalForm start, const Subspace& subspace,
                          const RareColumnPrior& prior, const JointBayesianOptions& options,
                          const Execution& execution) {
  const GapEStep expect(statistics, execution);
  const auto e_step_at = [&](DiagonalForm form) {
    const JointBayesian model(
        {form.origin, form.projection, form.basis, form.psi, subspace.residual_deviations()});
    auto [moments, likelihood] = expect(model, form.log_within, execution);
    // Filling in hides a dependence between columns, which EM then finds. This keeps W invertible.
    const Matrix scaled = subspace.deviations.asDiagonal() * form.projection;
    moments.within +=
        moments.between.samples() * kExactConstraint * kExactConstraint * gram(scaled, execution);
    prior.add_to(moments, form, execution);
    return Iterate{std::move(form), std::move(moments), likelihood};
  };
  Iterate first = e_step_at(prior.applied_to(std::move(start), execution));
  const auto rows = static_cast<double>(statistics.complete_rows() + statistics.rows_with_gaps().rows());
  const StoppingTest rule{options.tolerance, rows * static_cast<double>(first.form.psi.size()),
                          iteration_limit(options), !prior.empty()};
  const EStep e_step = [&](const Iterate& before, const DiagonalForm& step) {
    return e_step_at(before.form.then(step, execution));
  };
  return maximize_likelihood(std::move(first), e_step, rule, execution);
}

void check_options(const JointBayesianOptions& options) {
  if (!(options.tolerance >= 0)) fail("the tolerance is ", options.tolerance, "; it cannot be negative");
  if (iteration_limit(options) < 1) fail("the most iterations allowed must be at least 1");
}

/// W can shrink without end in a direction that no repeat shows, and the likelihood grows as it does.
void require_maximum(const IdentityStatistics& statistics, const Execution& execution) {
  const Index rows = statistics.complete_rows() + statistics.rows_with_gaps().rows();
  if (rows - statistics.identities() >= statistics.columns()) return;
  const IdentityStatistics filled =
      statistics.has_gaps() ? statistics.filled_in(execution) : IdentityStatistics();
  const IdentityStatistics& complete = statistics.has_gaps() ? filled : statistics;
  require_learnable(complete.counts());
  const Index repeats =
      rows - std::ranges::count_if(complete.counts(), [](Index count) { return count > 0; });
  const Index columns = std::ranges::count(usable_columns(complete), true);
  if (repeats >= columns) return;
  fail("the data has ", columns, " columns but only ", repeats,
       " repeats (rows less identities), so the likelihood has no maximum, and the model would reject true "
       "matches. Fit a Verifier, which shrinks the covariances. To fit in the directions that the repeats "
       "span, give ",
       mention::flag("trust_input", true));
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

JointBayesianFit fit_statistics(const IdentityStatistics& statistics, const Dataset& data,
                                const JointBayesianOptions& options, const Execution& execution) {
  const bool gaps = statistics.has_gaps();
  if (gaps && options.method != JointBayesianMethod::em) {
    fail("the data has missing values (", mention::gap(), "), which only the method 'em' can fit");
  }
  const IdentityStatistics filled = gaps ? statistics.filled_in(execution) : IdentityStatistics();
  const IdentityStatistics& complete = gaps ? filled : statistics;
  require_learnable(complete.counts());
  const std::vector<bool> usable = usable_columns(complete);
  const Subspace subspace = find_subspace(complete, usable, execution);
  const DiagonalForm& outer = subspace.form;
  const Moments moments{complete.scatter().project(outer.projection, execution),
                        group_means(complete, outer.origin, execution)
                            .transformed(Vector::Zero(complete.columns()), outer.projection, execution)};
  const ColumnCoverage coverage(statistics);

  Estimate result =
      gaps ? Estimate{moment_estimate(moments, execution)} : estimate(moments, options, execution);
  result.form = outer.then(result.form, execution);
  if (gaps) {
    const RareColumnPrior prior(statistics, filled, coverage, usable);
    result = refine_with_gaps(statistics, result.form, subspace, prior, options, execution);
  }
  // The model ignores these columns, and the mean of so few cells would give them away.
  for (const Index j : coverage.unlearnable()) result.form.origin[j] = 0;
  JointBayesian model = to_model(result.form, subspace.residual_deviations());

  FitSummary summary{.rows = complete.complete_rows(),
                     .identities = static_cast<Index>(moments.between.identities()),
                     .iterations = result.iterations,
                     .converged = result.converged};
  // The history is in the subspace's coordinates. This is the change of volume to the data's own.
  const double volume =
      static_cast<double>(summary.rows) * (diagonal_form_of(model).log_within - result.form.log_within);
  for (const double value : result.history) summary.log_likelihood_history.push_back(value - volume / 2);
  summary.log_likelihood = summary.log_likelihood_history.back();

  std::vector<Message>& warnings = summary.warnings;
  warn_of_coverage(coverage, data, warnings);
  warn_of_label_columns(complete, usable, coverage, data, warnings);
  warn_of_dominant_identities(complete.counts(), warnings);
  warn_of_rounding(model, data, warnings);
  if (result.step_failed) warnings.emplace_back(kFailedStepWarning);
  if (!subspace.limited_by_rows && !identities_differ(moments, execution))
    warnings.emplace_back(kChanceWarning);
  return {std::move(model), std::move(summary)};
}

JointBayesianFit fit_joint_bayesian(const Dataset& data, const JointBayesianOptions& options,
                                    const Execution& execution) {
  check_options(options);
  const KeptThreads threads;
  IdentityStatistics statistics;
  statistics.hold_back_zero_rows();
  const ScreenReport screen = run_checked(
      data, statistics, {.trust_input = options.trust_input, .leaves_out_zero_rows = true}, execution);
  if (screen.zeros_are_ordinary) statistics.add_zero_rows();
  if (!options.trust_input) require_maximum(statistics, execution);
  JointBayesianFit fit = fit_statistics(statistics, data, options, execution);
  fit.summary.warnings.insert(fit.summary.warnings.begin(), screen.suspicions.begin(),
                              screen.suspicions.end());
  RowRecord record = record_of(screen);
  // Fewer identities can understate a column's deviation several times.
  constexpr Index kLeastIdentities = 20;
  if (fit.summary.identities >= kLeastIdentities)
    record.far_deviations = far_deviations_of(fit.model, screen);
  fit.model = fit.model.with_record(record);
  return fit;
}

}  // namespace lingauss
