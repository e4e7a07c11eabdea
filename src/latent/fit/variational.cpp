#include "latent/fit/variational.h"

#include <cmath>
#include <numbers>

#include "latent/fit/em.h"
#include "latent/fit/m_step.h"
#include "latent/fit/scatter_em.h"
#include "linalg/products.h"

namespace lingauss {
namespace {

/// The sum over the columns of the covariance of [w; m].
Matrix summed_uncertainty(const Factors& factors) {
  const double copies =
      static_cast<double>(factors.mean.size()) / static_cast<double>(factors.uncertainty.rows());
  Vector sum = Vector::Zero(factors.uncertainty.cols());
  for (Index j = 0; j < factors.uncertainty.rows(); ++j) sum += factors.noise[j] * factors.uncertainty.row(j);
  sum *= copies;
  return unpack_triangle(sum.data(), factors.loadings.cols() + 1);
}

/// The bound, given that each v_k is the mean of E[w_jk^2] and each z has its best posterior. `counts` are
/// each column's cells that `misfit` covers.
double variational_bound(const LatentTable& table, const VariationalState& state, double misfit,
                         const Vector& counts) {
  const Factors& factors = state.factors;
  const Matrix& uncertainty = factors.uncertainty;
  const Index terms = factors.rank() + 1;
  Matrix systems = Matrix::Zero(uncertainty.rows(), packed_width(terms));
  systems.leftCols(uncertainty.cols()) = uncertainty;
  Matrix results(2, systems.rows());
  PackedSolver(terms).solve(systems, PackedSolver::Want::solution, &results(0, 0), &results(1, 0));
  const double entropy_less_prior = results.row(0).mean() +
                                    static_cast<double>(terms) * std::log(factors.noise[0]) -
                                    state.prior.array().log().sum() + std::log(2 * std::numbers::pi) + 1;
  double misfit_of_means = 0;
  for (Index j = 0; j < table.size(); ++j)
    misfit_of_means += counts[j] * uncertainty(j % uncertainty.rows(), uncertainty.cols() - 1);
  return table.log_likelihood(factors, misfit) +
         (static_cast<double>(table.size()) * entropy_less_prior - misfit_of_means) / 2;
}

}  // namespace

VariationalEStep variational_e_step(const LatentTable& table, const VariationalState& state,
                                    GapTreatment gaps) {
  const Factors& factors = state.factors;
  VariationalEStep result;
  Vector counts = table.counts();
  if (gaps == GapTreatment::left_out) {
    result.sums = e_step(table, factors);
    counts = result.sums.with_censored(counts);
  } else {
    const auto rows = static_cast<double>(table.rows());
    const ExpectedScatter expected = scatter_e_step(table, factors);
    result.sums = statistics_of_moments(Conditioner(factors.whitened_loadings(), factors.uncertainty, 0),
                                        rows, expected.mean, expected.second_moment);
    result.sums.misfit = expected.misfit;
    counts.setConstant(rows);
  }
  result.cells = counts.sum();
  if (factors.uncertainty.size() > 0)
    result.bound = variational_bound(table, state, result.sums.misfit, counts);
  return result;
}

void update_columns(VariationalState& state, const VariationalEStep& expected) {
  const LatentStatistics& sums = expected.sums;
  Factors& factors = state.factors;
  const Index rank = factors.rank();
  const double noise = factors.noise[0];
  // [w_j; m_j] ~ N(K c_j, sigma^2 K), with K = (A_j + R)^-1 and R = diag(sigma^2 / v, 0)
  const Vector ridge = noise / state.prior.array();
  Matrix normal = sums.normal_matrices();
  for (Index k = 0; k < rank; ++k) normal.col(triangle(k) + k).array() += ridge[k];
  const ColumnRegression fitted = regress_columns(std::move(normal), sums.cross, true);
  factors.loadings = std::sqrt(noise) * fitted.coefficients.leftCols(rank);
  factors.mean += std::sqrt(noise) * fitted.coefficients.col(rank);
  factors.uncertainty = fitted.inverses.leftCols(triangle(rank + 1));

  // With b = K c, a column's expected squares are y'y - b'c - b'R b + (q + 1) - tr K R.
  const Vector strengths = factors.loadings.colwise().squaredNorm().transpose() +
                           summed_uncertainty(factors).diagonal().head(rank);
  const double squares = sums.squares.sum() - fitted.coefficients.cwiseProduct(sums.cross.transpose()).sum() +
                         static_cast<double>(factors.mean.size() * (rank + 1)) - ridge.dot(strengths) / noise;
  factors.noise.setConstant(std::max(noise * squares / expected.cells, kNoiseFloor));
  factors.uncertainty *= noise / factors.noise[0];
}

VariationalState update_components(VariationalState state, const LatentStatistics& sums,
                                   double least_stability) {
  constexpr double kRounding = 1e-15;  // Of the strongest component.
  Factors& factors = state.factors;
  const Index rank = factors.rank();
  const Matrix moments = sums.moments();
  const Matrix standardiser = latent_standardiser(moments);
  const Matrix root = standardiser.topLeftCorner(rank, rank);
  const Matrix doubt = summed_uncertainty(factors).topLeftCorner(rank, rank);
  const Matrix second_moment = gram(factors.loadings) + doubt;
  const Spectrum spectrum = symmetric_eigen(multiply(root, multiply(second_moment, root)));
  const Matrix turn = multiply(root, spectrum.vectors);

  Matrix inverse_turn = spectrum.vectors;
  solve_cholesky(cholesky(root), inverse_turn);
  const Matrix latent_doubt = (moments - sums.mean_moments).topLeftCorner(rank, rank) / moments(rank, rank);
  const Vector latent_share = multiply(latent_doubt, inverse_turn).cwiseProduct(inverse_turn).colwise().sum();
  const Vector loading_doubt = multiply(doubt, turn).cwiseProduct(turn).colwise().sum();
  std::vector<Index> kept;
  state.least_stability = std::numeric_limits<double>::infinity();
  for (Index k = 0; k < rank; ++k) {
    // stability = signal / edge
    const double signal = (spectrum.values[k] - loading_doubt[k]) * (1 - latent_share[k]);
    const double edge = loading_doubt[k] * latent_share[k];
    const bool dying = least_stability > 0 && signal < least_stability * edge;
    if (!dying && signal < state.least_stability * edge) state.least_stability = signal / edge;
    if (!dying && spectrum.values[k] > kRounding * spectrum.values[0]) kept.push_back(k);
  }

  // v_k = the mean of E[w_jk^2]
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

}  // namespace lingauss
