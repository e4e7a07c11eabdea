#include "lingauss/bayesian_pca.h"

#include <cmath>

#include "base/kept_threads.h"
#include "latent/fit/em.h"
#include "latent/fit/held_out.h"
#include "latent/fit/rank.h"
#include "latent/fit/scatter_em.h"
#include "latent/fit/undetermined.h"
#include "latent/fit/variational.h"

namespace lingauss {
namespace {

/// When to drop components, and whether more may yet go.
class Pruning {
 public:
  /// Noise takes about the root of the table's aspect ratio in steps to fade. Where that is long, the weakest
  /// component is dropped on trial. Elsewhere it is left its time, since weak ones that stay help imputation.
  explicit Pruning(const LatentTable& table)
      : fades_slowly_(std::max(table.rows() / table.size(), table.size() / table.rows()) >
                      kPatience * kPatience) {}

  /// The stability under which a component goes at this step.
  [[nodiscard]] double threshold(Index step, const VariationalState& state) const {
    constexpr double kDying = 0.25;  // Far enough under 1 that a component does not come back from it.
    if (step == 0) return 0;
    return std::max(kDying, fades_slowly_ && fading_ && step >= next_trial_ ? state.least_stability : 0);
  }

  void observe(const VariationalState& before, const VariationalState& after) {
    constexpr double kSteady = 0.99;
    fading_ = after.least_stability < kSteady * before.least_stability;
  }

  void postpone_trial(Index step) { next_trial_ = std::max(next_trial_, step + kPatience / 2); }

  /// In a very wide or tall table, noise starts far above the edge and fades at next to no gain in the bound.
  [[nodiscard]] bool fading() const { return fading_; }

  /// Whether it is plain that no component will be dropped.
  [[nodiscard]] bool all_are_safe(const VariationalState& state) const {
    constexpr double kSafe = 4;
    return !fading_ && state.least_stability > kSafe;
  }

 private:
  static constexpr Index kPatience = 20;

  bool fades_slowly_;
  bool fading_ = false;
  Index next_trial_ = kPatience;
};

struct VariationalFit {
  VariationalState state;
  /// Of the bound.
  std::vector<double> history;
  Termination termination = Termination::out_of_steps;
};

/// With `may_grow`, it stops as soon as it is plain that no component will be dropped.
VariationalFit iterate(const LatentTable& table, VariationalState start, GapTreatment gaps, bool may_grow,
                       StoppingRule stopping) {
  const Index first_rank = start.factors.rank();
  VariationalFit fit{std::move(start)};
  Pruning pruning(table);
  VariationalEStep expected = variational_e_step(table, fit.state, gaps);
  for (Index step = 0; step < stopping.max_steps; ++step) {
    poll(table.execution(), {"Variational steps", step, 0});
    const Index rank = fit.state.factors.rank();

    // The M-step
    VariationalState updated = fit.state;
    update_columns(updated, expected);
    expected.sums.column_moments.resize(0, 0);  // Spent, and as large as the next pass's.
    VariationalState next = update_components(updated, expected.sums, pruning.threshold(step, updated));
    pruning.observe(updated, next);
    if (may_grow && pruning.all_are_safe(next) && next.factors.rank() == first_rank) break;

    // The E-step. In a very sparse table, a component can look weak on average and yet be needed where there
    // are cells.
    VariationalEStep next_expected = variational_e_step(table, next, gaps);
    if (next.factors.rank() < rank && step > 0 && next_expected.bound < expected.bound) {
      next = update_components(updated, expected.sums, 0);
      pruning.observe(updated, next);
      pruning.postpone_trial(step);
      next_expected = variational_e_step(table, next, gaps);
    }

    // The stopping rule. At the noise floor, rounding can make a step look like a loss.
    const double gain = next_expected.bound - expected.bound;
    const bool at_floor = next.factors.noise[0] <= 2 * kNoiseFloor;
    const bool lost = step > 0 && gain < 0 && !at_floor && !is_negligible(gain, expected.bound, stopping);
    if (lost || !std::isfinite(next_expected.bound)) {
      fit.termination = Termination::failed;
      break;
    }
    fit.state = std::move(next);
    expected = std::move(next_expected);
    const bool converged =
        step > 0 && !pruning.fading() && fit.state.factors.rank() == rank && gain <= stopping.least_gain;
    if (!converged || gain > 0) fit.history.push_back(expected.bound);
    if (converged) {
      fit.termination = Termination::converged;
      break;
    }
  }
  return fit;
}

VariationalFit fit_variational(LatentTable& table, Index rank, bool may_grow,
                               const BayesianPcaOptions& options) {
  // The prior would kill a weak component that has not yet found its direction, so plain EM goes first.
  constexpr double kRoughTolerance = 1e-4;
  constexpr int kRoughSteps = 8;
  const Factors start = spectral_start(table, rank, NoiseModel::shared, options.seed);
  VariationalState state{
      fit_by_em(table, start, NoiseModel::shared, {kRoughTolerance * table.cells(), kRoughSteps}).factors,
      Vector::Constant(rank, static_cast<double>(table.size()))};
  const StoppingRule stopping{options.tolerance * table.cells(), options.max_iterations};
  // Most steps go on the weak components' fading, which the cheaper form shows as well.
  if (scatter_form_is_cheaper(table, rank, NoiseModel::shared) && !is_too_faint_for_scatter(state.factors)) {
    VariationalFit rough = iterate(table, state, GapTreatment::integrated, may_grow, stopping);
    if (may_grow && rough.state.factors.rank() == rank) return rough;
    if (rough.termination != Termination::failed) state = std::move(rough.state);
    may_grow = false;
  }
  return iterate(table, std::move(state), GapTreatment::left_out, may_grow, stopping);
}

/// Between a complete column and one that lacks a row or two, the precisions of [w; m] differ by those rows'
/// [z; 1][z; 1]', which would give the rows away. So all such columns get their mean uncertainty.
void pool_nearly_complete_columns(const LatentTable& table, Matrix& uncertainty) {
  constexpr Index kMostGaps = 2;
  std::vector<Index> columns;
  Vector sum = Vector::Zero(uncertainty.cols());
  for (Index j = 0; j < uncertainty.rows(); ++j) {
    if (table.counts()[j] < static_cast<double>(table.rows() - kMostGaps) || uncertainty.row(j).isZero(0))
      continue;
    columns.push_back(j);
    sum += uncertainty.row(j);
  }
  for (const Index j : columns) uncertainty.row(j) = sum / static_cast<double>(columns.size());
}

}  // namespace

LatentFit fit_bayesian_pca(const Dataset& data, const BayesianPcaOptions& options,
                           const Execution& execution) {
  const KeptThreads threads;
  require_valid_options(options.max_components, options.tolerance, options.max_iterations);
  LatentTable table(data, TableOptions::of(options, kWidestCheapCovariance), execution);
  LatentTable varying = table.varying_part();
  const RankGuess guess = guess_rank(varying, options.seed);
  const Index most = options.max_components
                         ? std::min(*options.max_components, highest_supported_rank(varying, guess))
                         : highest_automatic_rank(varying, guess);

  // A step costs the cube of the rank, so it starts a little above the guess and doubles while none is
  // dropped.
  constexpr Index kLeastSpare = 4;
  Index rank = std::min(most, guess.rank + std::max(kLeastSpare, guess.rank / kLeastSpare));
  VariationalFit fit = fit_variational(varying, rank, rank < most, options);
  while (fit.state.factors.rank() == rank && rank < most) {
    rank = std::min(most, 2 * rank);
    fit = fit_variational(varying, rank, rank < most, options);
  }

  LatentEstimate estimate{table.extend(varying, std::move(fit.state.factors)), 0, std::move(fit.history),
                          fit.termination};
  Factors& factors = estimate.factors;
  pool_nearly_complete_columns(table, factors.uncertainty);
  turn_to_principal_axes(factors);
  estimate.log_likelihood =
      table.log_likelihood(factors, e_step(table, {factors.loadings, factors.mean, factors.noise}).misfit);
  warn_of_undetermined(table, well_observed_columns(table, factors.rank(), NoiseModel::shared), estimate);
  if (!options.max_components) warn_of_limited_rank(varying, "max_components", estimate);
  const auto refit = [&](LatentTable& fold, Index start, StoppingRule stopping) {
    const BayesianPcaOptions rough{.tolerance = stopping.least_gain / fold.cells(),
                                   .max_iterations = stopping.max_steps,
                                   .seed = options.seed};
    return LatentEstimate{fit_variational(fold, start, false, rough).state.factors};
  };
  return HeldOutCheck(table, LowRankGaussian::Kind::bayesian_pca, refit).finish(std::move(estimate), {});
}

}  // namespace lingauss
