#include "latent/fit/undetermined.h"

#include <algorithm>
#include <numeric>

#include "latent/fit/em.h"
#include "latent/fit/m_step.h"
#include "latent/fit/rank.h"
#include "linalg/products.h"

namespace lingauss {
namespace {

std::vector<Index> other_columns(const LatentTable& table, const std::vector<Index>& columns) {
  std::vector<Index> all(table.size());
  std::iota(all.begin(), all.end(), 0);
  std::vector<Index> others;
  std::ranges::set_difference(all, columns, std::back_inserter(others));
  return others;
}

bool can_fit(const LatentTable& table, const std::vector<Index>& columns, Index rank) {
  constexpr double kLeastCellsPerParameter =
      1.5;  // With fewer, the noise comes out under a third of its size.
  if (std::ssize(columns) == table.size()) return true;
  if (std::ssize(columns) <= rank || table.variances()(columns).maxCoeff() == 0) return false;
  const LatentTable part = table.part(columns);
  return cells_per_parameter(part, rank) > (part.complete() ? 1 : kLeastCellsPerParameter);
}

/// Drops the columns whose rows have so nearly the same z that other rows' cells are wild extrapolations.
/// `columns` are the part's in the whole table. Returns whether there were any.
bool drop_extrapolating(const LatentTable& part, const Factors& factors, std::vector<Index>& columns) {
  // A fill's variance from the doubt about the loadings, over a column's mean variance and over the usual
  // doubt.
  constexpr double kMostDoubt = 0.25;
  constexpr double kUnusual = 4;
  if (part.complete()) return false;
  const LatentStatistics sums = e_step(part, factors);
  const auto [coefficients, inverses] = regress_columns(sums.normal_matrices(), sums.cross, true);
  // E[u' cov(w, m) u] = noise tr A_j^-1, for a standard z. The noise is the model's, or the column's own if
  // more.
  const Eigen::ArrayXd residuals =
      sums.squares - coefficients.cwiseProduct(sums.cross.transpose()).rowwise().sum();
  const Eigen::ArrayXd freedom =
      (sums.with_censored(part.counts()).array() - static_cast<double>(factors.rank() + 1)).max(1.0);
  Vector doubts = Vector::Zero(part.size());
  for (Index k = 0; k <= factors.rank(); ++k) doubts += inverses.col(triangle(k) + k);
  doubts.array() *= (factors.noise.array() * residuals / freedom).max(factors.noise.mean());
  std::vector<double> sorted(doubts.begin(), doubts.end());
  std::ranges::nth_element(sorted, sorted.begin() + part.size() / 2);
  const double limit = std::max(kMostDoubt, kUnusual * sorted[part.size() / 2]);
  std::vector<Index> kept;
  for (Index k = 0; k < part.size(); ++k) {
    if (doubts[k] <= limit || part.counts()[k] == static_cast<double>(part.rows()))
      kept.push_back(columns[k]);
  }
  std::swap(columns, kept);
  return columns.size() < kept.size();
}

/// Gives the columns their posterior, under a flat prior for the mean and N(0, V) for the loadings, with V
/// the mean of w w' over the `fitted` other columns. Under limits this is one step of EM.
void regress_with_prior(const LatentTable& table, const std::vector<Index>& columns,
                        const std::vector<Index>& fitted, Factors& factors) {
  constexpr double kLeastPrior = 1e-12;  // Of the trace, or of the noise. A component may have no loadings.
  constexpr double kPriorCells = 1;      // For t = 1, should no cell be left over.
  constexpr int kMostRounds = 20;
  constexpr double kSettled = 0.01;
  const Index rank = factors.rank();
  const double noise = factors.noise[columns[0]];
  // At first they have no loadings, so z is that of the other columns.
  const LatentStatistics sums = e_step(table, factors);
  Matrix prior =
      gram(Matrix(factors.loadings(fitted, Eigen::all))) / (static_cast<double>(fitted.size()) * noise);
  prior.diagonal().array() += kLeastPrior * (1 + prior.trace());
  Matrix ridge = Matrix::Identity(rank, rank);
  solve_cholesky(cholesky(std::move(prior)), ridge);
  Vector packed_ridge(triangle(rank));
  pack_triangle(ridge, packed_ridge.data());

  // [w_j; m_j] ~ N(K c_j, t Psi_j K), with K = (A_j + t Psi_j V^-1)^-1. The factor t is these columns' noise
  // over the others'. Rare columns are often noisier, and a fit's own noise is too low by what its parameters
  // absorbed.
  const Matrix normal = sums.normal_matrices()(columns, Eigen::all);
  const Matrix cross = sums.cross(Eigen::all, columns);
  const double cells = sums.with_censored(table.counts())(columns).sum();
  ColumnRegression posterior;
  double excess = 1;
  for (int round = 0;; ++round) {
    Matrix ridged = normal;
    ridged.leftCols(triangle(rank)).rowwise() += excess * packed_ridge.transpose();
    posterior = regress_columns(std::move(ridged), cross, true);
    // MacKay's update: t = the residual squares over their degrees of freedom
    const double misfit =
        sums.squares(columns).sum() - posterior.coefficients.cwiseProduct(cross.transpose()).sum();
    const Matrix loadings = posterior.coefficients.leftCols(rank);
    const double penalty = excess * multiply(loadings, ridge).cwiseProduct(loadings).sum();
    double unused = 0;  // t tr K V^-1: the parameters that the prior sets
    for (Index k = 0; k < std::ssize(columns); ++k)
      unused += excess * unpack_triangle(&posterior.inverses(k, 0), rank).cwiseProduct(ridge).sum();
    const double freedom = cells - static_cast<double>(std::ssize(columns) * (rank + 1)) + unused;
    const double next = std::max(1.0, (misfit - penalty + kPriorCells) / (freedom + kPriorCells));
    if (round == kMostRounds || std::abs(std::log(next / excess)) < kSettled) break;
    excess = next;
  }
  factors.uncertainty = Matrix::Zero(table.size(), triangle(rank + 1));
  for (Index k = 0; k < std::ssize(columns); ++k) {
    factors.loadings.row(columns[k]) = std::sqrt(noise) * posterior.coefficients.row(k).head(rank);
    factors.mean[columns[k]] += std::sqrt(noise) * posterior.coefficients(k, rank);
    factors.uncertainty.row(columns[k]) = excess * posterior.inverses.row(k).head(triangle(rank + 1));
  }
}

/// A fit of a part, as one of the whole table. Only the `determined` columns keep what it found.
LatentEstimate extended(const LatentTable& table, const LatentTable& part,
                        const std::vector<Index>& determined, LatentEstimate estimate) {
  const std::vector<Index> others = other_columns(table, determined);
  if (others.empty()) return estimate;
  Factors& factors = estimate.factors;
  factors = table.extend(part, std::move(factors));
  factors.loadings(others, Eigen::all).setZero();
  factors.mean(others).setZero();
  const Vector noise = factors.noise(determined);
  if (noise.minCoeff() < noise.maxCoeff()) factors.noise(others).setConstant(noise.mean());
  // A column that is nearly all censored moves a few percent of the way in a step, and its fills less.
  constexpr int kStepsUnderLimits = 40;
  for (int step = 0; step < (table.has_limits() ? kStepsUnderLimits : 1); ++step)
    regress_with_prior(table, others, determined, factors);
  const Factors posterior_mean{factors.loadings, factors.mean, factors.noise};
  estimate.log_likelihood = table.log_likelihood(factors, e_step(table, posterior_mean).misfit);
  for (double& value : estimate.history) value += part.log_jacobian() - table.log_jacobian();
  warn_of_undetermined(table, determined, estimate);
  return estimate;
}

}  // namespace

std::vector<Index> well_observed_columns(const LatentTable& table, Index rank, NoiseModel noise) {
  // Two more than the q + 1 coefficients, or a regression's predictions have no finite variance. A column's
  // own noise must come from its own residuals, which takes as many again.
  const Index least = rank == 0 ? 0 : noise == NoiseModel::shared ? rank + 3 : 2 * (rank + 2);
  std::vector<Index> columns;
  for (Index j = 0; j < table.size(); ++j) {
    if (table.counts()[j] >= static_cast<double>(std::min(least, table.rows()))) columns.push_back(j);
  }
  return columns;
}

LatentEstimate fit_regularizing(LatentTable& table, Index rank, NoiseModel noise, StoppingRule stopping,
                                const PartFit& fit) {
  constexpr double kAmpleCells = 10;  // For each coefficient: the usual rule for a regression.
  constexpr int kBriefSteps = 30;     // Enough to show which columns run away, which would take a thousand.
  constexpr int kMostRefits = 3;      // Each finds fewer such columns, and they move z less.
  if (rank == 0 || table.complete() ||
      table.counts().minCoeff() >= kAmpleCells * static_cast<double>(rank + 1)) {
    return fit(table, rank, stopping);
  }
  Index usable = rank;
  std::vector<Index> columns = well_observed_columns(table, rank, noise);
  // One component fewer than rows asks for a model through every cell, and gets the warning that no noise is
  // left.
  if (rank == table.rows() - 1 && !can_fit(table, columns, rank)) return fit(table, rank, stopping);
  while (!can_fit(table, columns, usable)) columns = well_observed_columns(table, --usable, noise);

  LatentEstimate estimate;
  StoppingRule rule{stopping.least_gain, std::min(stopping.max_steps, kBriefSteps)};
  for (int refits = 0;; ++refits) {
    LatentTable part = table.part(columns);
    estimate = fit(part, usable, rule);
    std::vector<Index> fewer = columns;
    const bool dropped =
        usable > 0 && drop_extrapolating(part, estimate.factors, fewer) && can_fit(table, fewer, usable);
    if (dropped) columns = std::move(fewer);
    if (dropped && refits < kMostRefits) continue;
    if (estimate.termination != Termination::out_of_steps || rule.max_steps == stopping.max_steps) {
      estimate = extended(table, part, columns, std::move(estimate));
      break;
    }
    rule = stopping;
  }
  if (usable < rank) {
    turn_factors(estimate.factors, Matrix::Identity(usable, rank));
    estimate.warnings.push_back(
        message("The columns have too few observed cells to determine more than ", usable, " of the ", rank,
                " components, so the others are 0. Use fewer components, or Bayesian PCA."));
  }
  return estimate;
}

void warn_of_undetermined(const LatentTable& table, const std::vector<Index>& determined,
                          LatentEstimate& estimate) {
  const std::vector<Index> columns = other_columns(table, determined);
  if (columns.empty()) return;
  estimate.warnings.push_back(
      message(columns.size(), " of ", table.size(), " columns ", columns.size() == 1 ? "is" : "are",
              " observed in too few rows, or in rows too alike, to determine loadings of rank ",
              estimate.factors.rank(), ": ", table.describe(columns),
              ". A prior shrinks those loadings, and the values imputed there are "
              "little more than guesses. Leave such "
              "columns out, or use fewer components."));
}

}  // namespace lingauss
