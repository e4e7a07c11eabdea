#include "lingauss/bayesian_pca.h"

#include <cmath>
#include <limits>
#include <numbers>

#include "compute/decompositions.h"
#include "compute/products.h"
#include "latent/em.h"
#include "latent/rank.h"

// Variational Bayes after Ilin and Raiko (2010). Component k's loadings have the prior N(0, v_k), the mean
// has a flat one, and the posterior is a product of Gaussians: one for each row's z and one for each column's
// [w; m]. The v_k and the noise maximise the bound.

namespace lingauss {
namespace {

struct Variational {
  Factors factors;
  /// v_k
  Vector prior;
  /// The least, over the components, of a measure that is at least 1 for a stable one.
  double weakest = std::numeric_limits<double>::infinity();
};

/// The sum over the columns of the covariance of [w; m].
Matrix summed_uncertainty(const Factors& factors) {
  const double copies =
      static_cast<double>(factors.mean.size()) / static_cast<double>(factors.uncertainty.rows());
  Vector sum = Vector::Zero(factors.uncertainty.cols());
  for (Index j = 0; j < factors.uncertainty.rows(); ++j) sum += factors.uncertainty.row(j);
  sum *= copies * factors.noise[0];
  return unpack_triangle(sum.data(), factors.loadings.cols() + 1);
}

/// The bound, given that each v_k is the mean of E[w_jk^2] and each z has its best posterior.
double variational_bound(const LatentTable& table, const Variational& state, const Expectations& sums) {
  const Factors& factors = state.factors;
  const Matrix& uncertainty = factors.uncertainty;
  const Index terms = factors.loadings.cols() + 1;
  Matrix records = Matrix::Zero(uncertainty.rows(), record_width(terms));
  records.leftCols(uncertainty.cols()) = uncertainty;
  Matrix results(2, records.rows());
  RecordSolver(terms).solve(records, RecordSolver::Want::solution, &results(0, 0), &results(1, 0));
  const double entropy_less_prior = results.row(0).mean() +
                                    static_cast<double>(terms) * std::log(factors.noise[0]) -
                                    state.prior.array().log().sum() + std::log(2 * std::numbers::pi) + 1;
  double misfit_of_means = 0;
  for (Index j = 0; j < table.size(); ++j) {
    misfit_of_means += table.counts()[j] * uncertainty(j % uncertainty.rows(), uncertainty.cols() - 1);
  }
  return log_likelihood_of(table, factors, sums) +
         (static_cast<double>(table.size()) * entropy_less_prior - misfit_of_means) / 2;
}

/// Updates the posterior of each column's [w; m], and then the noise.
void update_columns(const LatentTable& table, Variational& state, const Expectations& sums) {
  Factors& factors = state.factors;
  const Index rank = factors.loadings.cols();
  const double noise = factors.noise[0];
  const Vector ridge = noise / state.prior.array();
  Matrix normal = sums.normal_matrices();
  for (Index k = 0; k < rank; ++k) normal.col(triangle(k) + k).array() += ridge[k];
  const ColumnRegression fitted = regress_columns(std::move(normal), sums.cross, true);
  factors.loadings = std::sqrt(noise) * fitted.coefficients.leftCols(rank);
  factors.mean += std::sqrt(noise) * fitted.coefficients.col(rank);
  factors.uncertainty = fitted.inverses.leftCols(triangle(rank + 1));

  // With (A + R) b = c and K = (A + R)^-1, the expected squares are y'y - b'c - b'R b + (q + 1) - tr K R.
  const Vector strengths = factors.loadings.colwise().squaredNorm().transpose() +
                           summed_uncertainty(factors).diagonal().head(rank);
  const double squares = sums.squares.sum() - fitted.coefficients.cwiseProduct(sums.cross.transpose()).sum() +
                         static_cast<double>(table.size() * (rank + 1)) - ridge.dot(strengths) / noise;
  factors.noise.setConstant(std::max(noise * squares / table.cells(), kNoiseFloor));
  factors.uncertainty *= noise / factors.noise[0];
}

/// Centres and whitens z, turns it so that E[W'W] is diagonal, and drops the components that are too
/// unstable.
Variational update_components(Variational state, const Expectations& sums, double least_stability) {
  Factors& factors = state.factors;
  const Index rank = factors.loadings.cols();
  const Matrix moments = sums.moments();
  const Matrix standardiser = latent_standardiser(moments);
  const Matrix root = standardiser.topLeftCorner(rank, rank);
  const Matrix doubt = summed_uncertainty(factors).topLeftCorner(rank, rank);
  const Matrix second_moment = gram(factors.loadings) + doubt;
  const Spectrum spectrum = symmetric_eigen(multiply(root, multiply(second_moment, root)));
  const Matrix turn = multiply(root, spectrum.vectors);

  // A component is stable only where the ratios of signal to posterior variance, in its loadings and in its
  // z, have a product of at least 1. Well below that, it would only fade, and slowly.
  Matrix inverse_turn = spectrum.vectors;
  solve_cholesky(cholesky(root), inverse_turn);
  const Matrix latent_doubt = (moments - sums.mean_moments).topLeftCorner(rank, rank) / moments(rank, rank);
  const Vector latent_share = multiply(latent_doubt, inverse_turn).cwiseProduct(inverse_turn).colwise().sum();
  const Vector loading_doubt = multiply(doubt, turn).cwiseProduct(turn).colwise().sum();
  std::vector<Index> kept;
  state.weakest = std::numeric_limits<double>::infinity();
  for (Index k = 0; k < rank; ++k) {
    const double signal = (spectrum.values[k] - loading_doubt[k]) * (1 - latent_share[k]);
    const double edge = loading_doubt[k] * latent_share[k];
    const bool dying = least_stability > 0 && signal < least_stability * edge;
    if (!dying && signal < state.weakest * edge) state.weakest = signal / edge;
    if (!dying && spectrum.values[k] > 1e-15 * spectrum.values[0]) kept.push_back(k);
  }

  Matrix transform = Matrix::Zero(rank + 1, std::ssize(kept) + 1);
  transform.rightCols(1) = standardiser.rightCols(1);
  state.prior.resize(std::ssize(kept));
  for (Index k = 0; k < std::ssize(kept); ++k) {
    transform.col(k).head(rank) = turn.col(kept[k]);
    state.prior[k] = spectrum.values[kept[k]] / static_cast<double>(factors.mean.size());
  }
  transform_factors(factors, transform);
  return state;
}

/// With `may_grow`, it stops as soon as it is plain that no component will be dropped.
LatentEstimate fit_variational(LatentTable& table, Index rank, bool may_grow,
                               const BayesianPcaOptions& options) {
  // The prior would kill a weak component that has not yet found its direction, so plain EM goes first.
  const Stopping briefly{1e-4 * table.cells(), 8};
  const Factors start = spectral_start(table, rank, NoiseModel::shared, options.seed);
  Variational state{fit_by_em(table, start, NoiseModel::shared, briefly).factors,
                    Vector::Constant(rank, static_cast<double>(table.size()))};
  Expectations sums = expect(table, state.factors);
  LatentEstimate estimate{.converged = false};
  std::vector<double>& history = estimate.history;
  // Noise takes about the root of the table's aspect ratio in steps to fade. Where that is long, the weakest
  // component is dropped on trial. Elsewhere it is left its time, since weak ones that stay help imputation.
  constexpr std::size_t kPatience = 20;
  const bool fades_slowly =
      std::max(table.rows() / table.size(), table.size() / table.rows()) > Index{kPatience * kPatience};
  bool fading = false;
  std::size_t next_trial = kPatience;
  while (!estimate.converged && std::ssize(history) < options.max_iterations) {
    poll(table.execution(), {"Variational steps", std::ssize(history), 0});
    const Index before = state.prior.size();
    update_columns(table, state, sums);
    sums.column_moments.resize(0, 0);  // Spent, and as large as the next pass's.
    const bool trial = fades_slowly && fading && history.size() >= next_trial;
    Variational next =
        update_components(state, sums, history.empty() ? 0 : std::max(0.25, trial ? state.weakest : 0));
    // In a very wide or tall table, noise starts far above the edge and fades at next to no gain in the
    // bound.
    fading = next.weakest < 0.99 * state.weakest;
    if (may_grow && !fading && next.weakest > 4 && next.prior.size() == rank) break;
    Expectations next_sums = expect(table, next.factors);
    double bound = variational_bound(table, next, next_sums);
    // In a very sparse table, a component can look weak on average and yet be needed where there are cells.
    if (next.prior.size() < before && !history.empty() && bound < history.back()) {
      next = update_components(state, sums, 0);
      fading = next.weakest < 0.99 * state.weakest;
      next_trial = std::max(next_trial, history.size() + kPatience / 2);
      next_sums = expect(table, next.factors);
      bound = variational_bound(table, next, next_sums);
    }
    state = std::move(next);
    sums = std::move(next_sums);
    estimate.converged = !history.empty() && !fading && state.prior.size() == before &&
                         bound - history.back() <= options.tolerance * table.cells();
    // At the noise floor, rounding can make the last step look like a loss.
    if (!estimate.converged || bound > history.back()) history.push_back(bound);
  }
  estimate.factors = std::move(state.factors);
  return estimate;
}

}  // namespace

LatentFit fit_bayesian_pca(const Dataset& data, const BayesianPcaOptions& options,
                           const Execution& execution) {
  require_valid_options(options.max_components, options.tolerance, options.max_iterations);
  LatentTable table(data, options.standardize, kWidestCheapCovariance, execution);
  LatentTable varying = table.varying_part();
  const Index most =
      std::min(varying.most_components(), options.max_components.value_or(varying.most_chosen_components()));

  // A step costs the cube of the rank, so it starts a little above a guess and doubles while none is dropped.
  const Index guess = guess_rank(varying, options.seed);
  Index rank = std::min(most, guess + std::max<Index>(4, guess / 4));
  LatentEstimate estimate = fit_variational(varying, rank, rank < most, options);
  while (estimate.factors.loadings.cols() == rank && rank < most) {
    rank = std::min(most, 2 * rank);
    estimate = fit_variational(varying, rank, rank < most, options);
  }

  estimate.factors = table.with_constants(std::move(estimate.factors));
  turn_to_principal_axes(estimate.factors);
  const Factors posterior_mean{estimate.factors.loadings, estimate.factors.mean, estimate.factors.noise};
  estimate.log_likelihood = log_likelihood_of(table, posterior_mean, expect(table, posterior_mean));
  LatentFit fit = table.finish(LowRankGaussian::Kind::bayesian_pca, std::move(estimate), {});
  if (!options.max_components) varying.warn_of_limited_rank(fit.model.rank(), fit.summary.warnings);
  return fit;
}

}  // namespace lingauss
