#include "latent/fit/scatter_em.h"

#include <cmath>

#include "latent/fit/closed_form.h"
#include "latent/fit/m_step.h"
#include "linalg/products.h"

namespace lingauss {
namespace {

/// W R, for the orthogonal R that brings it nearest to V in the metric P (Procrustes). A step then holds no
/// turn of z, so successive steps can be compared. `weighted` is P V.
Matrix aligned(const Matrix& loadings, const Matrix& weighted) {
  constexpr double kLeastCosine = 1e-6;  // The cosines are at most about 1, and a component may be absent.
  Matrix cosines = multiply(loadings.transpose(), weighted);
  // R = X (X'X)^-1/2
  Spectrum spectrum = symmetric_eigen(gram(cosines));
  if (!(spectrum.values.array() > kLeastCosine * kLeastCosine).all()) return loadings;
  spectrum.vectors.array().rowwise() /= spectrum.values.transpose().array().sqrt().sqrt();
  return multiply(loadings, multiply(cosines, gram(spectrum.vectors.transpose())));
}

EmUpdate scatter_em_update(const LatentTable& table, const ParameterLayout& layout, const Factors& factors,
                           NoiseModel noise, Matrix& covariance) {
  constexpr double kMostLengthening = 1.8;  // At 2, a mode that EM settles in one step would never settle.
  constexpr double kMostMissing = 0.9;      // The estimate of that share is rough.
  const Index rank = factors.rank();
  const auto rows = static_cast<double>(table.rows());
  const ExpectedScatter expected = scatter_e_step(table, factors);
  const Matrix& precision = expected.precision;

  // The gradient, by Fisher's identity. With G = n (P S P - P), it is G W, n P E[y] and diag(G) / 2.
  const Vector deviations = factors.noise.cwiseSqrt();
  const Matrix whitened = factors.whitened_loadings();
  const Matrix excess =
      rows * (multiply(precision, multiply(expected.second_moment, precision, table.execution()),
                       table.execution()) -
              precision);
  Matrix slopes(table.size(), rank + 1);
  gemm(1.0, excess, whitened, 0.0, slopes.leftCols(rank));
  slopes.col(rank) = rows * multiply_vector(precision, expected.mean);

  // The M-step
  covariance = deviations.asDiagonal() * (expected.second_moment - gram(expected.mean.transpose())) *
               deviations.asDiagonal();
  const Factors best = scatter_m_step(table, covariance, factors, rank, noise);
  const Matrix weighted = deviations.cwiseInverse().asDiagonal() * multiply(precision, whitened);
  Matrix move(table.size(), rank + 1);
  move.leftCols(rank) = aligned(best.loadings, weighted) - factors.loadings;
  move.col(rank) = expected.mean.cwiseProduct(deviations);

  // EM falls short by the share of the information that is missing. A row has about tr P directions of noise
  // alone, and each gap hides one of them.
  const double gaps = static_cast<double>(table.size()) - table.cells() / rows;
  const double missing = std::min(gaps / precision.trace(), kMostMissing);
  const double least_noise = noise == NoiseModel::shared ? kLeastScatterNoise : kUniquenessFloor;
  Vector own(layout.noises());
  Vector longer(layout.noises());
  for (Index j = 0; j < layout.noises(); ++j) {
    own[j] = std::log(best.noise[j] / factors.noise[j]);
    longer[j] = std::log(std::max(overrelaxed_noise(factors.noise[j], best.noise[j], missing), least_noise) /
                         factors.noise[j]);
  }
  return {table.log_likelihood(factors, expected.misfit),
          ParameterLayout::join(slopes.array().colwise() / deviations.array(),
                                layout.pool(excess.diagonal()) / 2),
          ParameterLayout::join(move, own),
          ParameterLayout::join(std::min(1 / (1 - missing), kMostLengthening) * move, longer)};
}

}  // namespace

bool scatter_form_is_cheaper(const LatentTable& table, Index rank, NoiseModel noise) {
  // In multiply-adds of the packed solver, as measured. BLAS is about three times as fast.
  constexpr double kBlasCost = 0.35;
  constexpr double kEigenCost = 4;            // Times d^3.
  constexpr double kProfileSteps = 8;         // Of factor analysis's M-step, each with a decomposition.
  constexpr double kGatherCost = 4;           // Times g^2.
  constexpr double kMostMissingShare = 0.35;  // Beyond it, this form takes many steps.
  const auto rows = static_cast<double>(table.rows());
  const auto d = static_cast<double>(table.size());
  const auto q = static_cast<double>(rank);
  if (rank == 0 || table.complete() || table.has_limits() ||
      table.cells() < (1 - kMostMissingShare) * rows * d)
    return false;
  const double latent = table.sum_over_rows([&](double cells) {
    return kBlasCost * 2 * d * q + std::min(cells, d - cells) * q * q + q * q * q / 2;
  }) + d * q * q * q / 6;
  const double scatter = table.sum_over_rows([&](double cells) {
    const double gaps = d - cells;
    return kBlasCost * 1.5 * d * d + kGatherCost * gaps * gaps + gaps * gaps * gaps / 2;
  }) + kEigenCost * (noise == NoiseModel::shared ? 1 : kProfileSteps) * d * d * d;
  // For PPCA of well-behaved data this form takes twice the steps. Factor analysis's slow modes are in its
  // uniquenesses, which this form's M-step settles at once.
  return (noise == NoiseModel::shared ? 2 : 0.4) * scatter < latent;
}

ExpectedScatter scatter_e_step(const LatentTable& table, const Factors& factors) {
  const Index size = table.size();
  const Index rank = factors.rank();
  require_memory(8.0 * 12 * static_cast<double>(size * size),
                 text("a fit of rank ", rank, " to ", size, " columns"), "Use fewer components");
  // P = I - Q'Q, with M = L L' and Q = L^-1 W'. An explicit M^-1 would lose the small eigenvalues of P.
  Matrix solved = factors.whitened_loadings().transpose();
  Matrix system = gram(solved.transpose()) + Matrix::Identity(rank, rank);
  if (factors.uncertainty.size() > 0)
    system += static_cast<double>(size) * unpack_triangle(factors.uncertainty.data(), rank);
  const Matrix lower = cholesky(std::move(system));
  solve_lower(lower, solved);
  Matrix precision = Matrix::Identity(size, size) - gram(solved, table.execution());

  ScatterEStep pass(table.whitening(factors), precision);
  table.data().run(pass, table.execution());
  const ScatterStatistics sums = pass.take();
  table.require_rows(sums.weight);
  return {std::move(precision), sums.mean(), sums.second_moment(),
          sums.misfit + sums.weight * log_determinant(lower)};
}

Factors scatter_m_step(const LatentTable& table, const Matrix& covariance, const Factors& nearby, Index rank,
                       NoiseModel noise) {
  constexpr double kAxisTolerance = 1e-10;
  // Enough for the next E-step, which moves the optimum again.
  constexpr int kMostProfileSteps = 12;
  constexpr double kProfileTolerance = 1e-12;  // Nats for each cell.
  // These inner steps can be cancelled, and are no progress to report.
  const Execution quiet{table.execution().threads, [&](const Progress&) {
                          poll(table.execution());
                          return true;
                        }};
  Factors best =
      noise == NoiseModel::shared
          ? ppca_of_axes(leading_eigen(covariance, rank, kAxisTolerance, quiet), covariance.trace(),
                         table.rows(), rank, kLeastScatterNoise)
                .factors
          : factor_analysis_of_covariance(covariance, table.rows(), rank, nearby.noise,
                                          {kProfileTolerance * table.cells(), kMostProfileSteps}, quiet)
                .factors;
  best.mean = nearby.mean;
  return best;
}

LatentEstimate fit_by_scatter_em(const LatentTable& table, const Factors& start, NoiseModel noise,
                                 StoppingRule stopping) {
  const ParameterLayout layout(table.size(), start.rank(), noise);
  Matrix covariance;
  const Optimum optimum = maximize(
      [&](const Vector& point) {
        return scatter_em_update(table, layout, layout.unflatten(point), noise, covariance);
      },
      layout.flatten(start),
      layout.lower_bounds(noise == NoiseModel::shared ? kLeastScatterNoise : kUniquenessFloor), stopping,
      table.execution());
  LatentEstimate estimate = estimate_of(layout.unflatten(optimum.point), optimum);
  estimate.expected_covariance = std::move(covariance);
  return estimate;
}

}  // namespace lingauss
