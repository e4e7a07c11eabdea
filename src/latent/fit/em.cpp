#include "latent/fit/em.h"

#include <cmath>

#include "latent/fit/m_step.h"
#include "latent/fit/scatter_em.h"
#include "linalg/decompositions.h"
#include "linalg/products.h"

namespace lingauss {
namespace {

/// Each row of `coefficients` times its column's normal matrix.
Matrix times_normal(const Matrix& coefficients, const Matrix& normal) {
  const Index size = coefficients.cols();
  if (normal.rows() == 1) return multiply(coefficients, unpack_triangle(normal.data(), size));
  Matrix product(coefficients.rows(), size);
  for (Index j = 0; j < product.rows(); ++j)
    multiply_triangle(&normal(j, 0), &coefficients(j, 0), size, &product(j, 0));
  return product;
}

/// For each column, from its coefficients v_j = [w_j; m_j].
struct RegressionSteps {
  /// The gradient, by Fisher's identity: c_j - A_j v_j
  Matrix slopes;
  /// The M-step, which leads to A_j^-1 c_j.
  Matrix em;
  /// EM takes a censored cell for as informative as a value. Newton's step takes it for what it is. It is
  /// empty where no cell is censored.
  Matrix newton;
  /// The expected squares of the residuals, before EM's step and after it.
  Vector residuals;
  Vector fitted_residuals;
};

/// A wide table's normal matrices are formed and spent a tile at a time, within the cache.
RegressionSteps regression_steps(const LatentStatistics& sums, const Matrix& coefficients,
                                 const Execution& execution) {
  constexpr Index kTileValues = Index{1} << 15;
  constexpr Index kLeastWork = 1'500'000;  // Takes a few times as long as starting a thread.
  const Index columns = coefficients.rows();
  const Index size = coefficients.cols();
  const Index used = triangle(size);
  const bool censored = sums.missing_information.size() > 0;
  RegressionSteps steps{Matrix(columns, size), Matrix(columns, size), Matrix(censored ? columns : 0, size),
                        Vector(columns), Vector(columns)};
  const Index tile = sums.column_moments.size() == 0 ? columns : whole_lines(1 + kTileValues / used);
  const int workers = worker_count(execution, columns * used * size / kLeastWork);
  for_each_tile(with_threads(execution, workers), columns, tile, [&](Index first, Index count, int) {
    const Matrix own = coefficients.middleRows(first, count);
    const Matrix cross = sums.cross.middleCols(first, count);
    Matrix normal = sums.normal_matrices(first, count);
    auto slopes = steps.slopes.middleRows(first, count);
    auto em = steps.em.middleRows(first, count);
    auto residuals = steps.residuals.segment(first, count);
    slopes = cross.transpose() - times_normal(own, normal);
    residuals =
        sums.squares.segment(first, count) - own.cwiseProduct(cross.transpose() + slopes).rowwise().sum();
    if (censored) {
      Matrix observed = normal;
      observed.leftCols(used) -= sums.missing_information.block(first, 0, count, used);
      steps.newton.middleRows(first, count) =
          regress_columns(std::move(observed), slopes.transpose(), false).coefficients;
    }
    em = regress_columns(std::move(normal), cross, false).coefficients - own;
    steps.fitted_residuals.segment(first, count) = residuals - em.cwiseProduct(slopes).rowwise().sum();
  });
  return steps;
}

EmUpdate latent_em_update(const LatentTable& table, const ParameterLayout& layout, const Factors& factors,
                          double least_noise) {
  constexpr double kMostLengthening = 1.8;  // At 2, a mode that EM settles in one step would never settle.
  const Index rank = factors.rank();
  const LatentStatistics sums = e_step(table, factors);
  const Vector deviations = factors.noise.cwiseSqrt();
  Matrix whitened = Matrix::Zero(table.size(), rank + 1);
  whitened.leftCols(rank) = factors.whitened_loadings();
  const RegressionSteps steps = regression_steps(sums, whitened, table.execution());
  const Vector counts = layout.pool(sums.with_censored(table.counts()));
  Vector missing = Vector::Zero(layout.noises());
  if (sums.missing_information.size() > 0)
    missing = layout.pool(sums.missing_information.col(triangle(rank + 1) - 1)).cwiseQuotient(counts);

  // The M-step's noise is the mean of s_j - c_j' A_j^-1 c_j.
  const Vector ratios = layout.pool(steps.fitted_residuals).cwiseQuotient(counts);
  const Matrix moments = sums.moments();
  const Matrix standardiser = latent_standardiser(moments);
  const auto move = [&](const Matrix& step, double length) -> Matrix {
    const Matrix target = whitened + length * step;
    return (multiply(target, standardiser) - whitened).array().colwise() * deviations.array();
  };

  // A row's leverages add up to q - tr M^-1, and are least when it is complete. Parameter expansion makes up
  // for that least share. The rest comes from the gaps, and is how far short EM leaves the loadings.
  const double absorbed = static_cast<double>(table.rows() * rank) - (moments - sums.mean_moments).trace();
  const double mean_leverage = absorbed / (counts.sum() - missing.dot(counts));
  const Vector least = complete_leverages(whitened);
  const double lengthening = std::clamp((1 - least.mean()) / (1 - mean_leverage), 1.0, kMostLengthening);
  const Vector leverage = layout.noises() == 1 ? Vector::Constant(1, mean_leverage) : least;
  Vector own(layout.noises());
  Vector longer(layout.noises());
  for (Index j = 0; j < layout.noises(); ++j) {
    const double noise = factors.noise[j];
    own[j] = std::log(std::max(noise * ratios[j], least_noise) / noise);
    longer[j] = std::log(
        std::max(overrelaxed_noise(noise, noise * ratios[j], 1 - (1 - leverage[j]) * (1 - missing[j])),
                 least_noise) /
        noise);
  }
  return {
      table.log_likelihood(factors, sums.misfit),
      ParameterLayout::join(steps.slopes.array().colwise() / deviations.array(),
                            (layout.pool(steps.residuals) - counts) / 2),
      ParameterLayout::join(move(steps.em, 1), own),
      ParameterLayout::join(move(steps.newton.size() > 0 ? steps.newton : steps.em, lengthening), longer)};
}

}  // namespace

Vector complete_leverages(const Matrix& whitened) {
  Matrix precision = gram(whitened);
  // The relative part keeps it positive definite when the noise is at its floor.
  precision.diagonal().array() += 1 + kNoiseFloor * precision.diagonal().array();
  Matrix solved = whitened.transpose();
  solve_lower(cholesky(std::move(precision)), solved);
  return solved.colwise().squaredNorm();
}

LatentStatistics e_step(const LatentTable& table, const Factors& factors) {
  const Index rank = factors.rank();
  const Index column_values =
      8 * rank + (table.complete() ? 0 : (table.has_limits() ? 5 : 3) * packed_width(rank));
  require_memory(8 * static_cast<double>(table.size() * column_values),
                 text("a fit of rank ", rank, " to ", table.size(), " columns"), "Use fewer components");
  Matrix loadings = factors.whitened_loadings();
  if (table.complete() && table.has_covariance() && table.rows() > table.size() &&
      !noise_is_faint(loadings)) {
    const Vector weights = factors.noise.array().rsqrt();
    const Matrix moment = table.known_covariance() + gram(factors.mean.transpose());
    return statistics_of_moments(Conditioner(std::move(loadings), factors.uncertainty, 0),
                                 static_cast<double>(table.rows()), -factors.mean.cwiseProduct(weights),
                                 weights.asDiagonal() * moment * weights.asDiagonal());
  }
  LatentEStep pass(table.whitening(factors), std::move(loadings), factors.uncertainty,
                   table.complete() ? 0 : table.rows(),
                   table.has_limits() ? table.detection_limits() : Vector(), table.detection_edges());
  table.data().run(pass, table.execution());
  LatentStatistics sums = pass.take();
  table.require_rows(sums.cross.size() == 0 ? 0 : sums.mean_moments(rank, rank));
  return sums;
}

Factors spectral_start(LatentTable& table, Index rank, NoiseModel noise, std::uint64_t seed,
                       const Vector& scales) {
  constexpr double kLeastSignal = 0.01;  // Of the noise. EM never leaves a loading of zero.
  constexpr double kLeastNoise = 0.05;   // Of what the axes leave. The correction below can overshoot to 0.
  const Index size = table.size();
  const Spectrum axes = table.rough_axes(rank, seed, scales);
  const Vector weights = scales.size() > 0 ? scales : Vector::Ones(size);
  const Vector shares = table.counts() / static_cast<double>(table.rows());
  const double trace = (shares.array() * table.variances().array() * weights.array().square()).sum();
  const double rest = std::max((trace - axes.values.sum()) / static_cast<double>(size - rank), kNoiseFloor);
  Matrix loadings = axes.vectors.array().rowwise() *
                    (axes.values.array() - rest).max(kLeastSignal * rest).sqrt().transpose();
  // Filling with the mean shrinks a column's covariances by the share of it that is observed.
  Vector unexplained(size);
  for (Index j = 0; j < size; ++j) {
    loadings.row(j) /= shares[j] * weights[j];
    const double common = loadings.row(j).squaredNorm();
    unexplained[j] = table.variances()[j] - common;
    const double most = table.variances()[j] + rest;
    if (common > 2 * most) loadings.row(j) *= std::sqrt(2 * most / common);
  }
  if (noise == NoiseModel::shared) {
    unexplained.setConstant(
        std::max({unexplained.dot(table.counts()) / table.cells(), kLeastNoise * rest, kNoiseFloor}));
  } else {
    unexplained = unexplained.cwiseMax(10 * kUniquenessFloor);
  }
  return {std::move(loadings), Vector::Zero(size), std::move(unexplained)};
}

Factors start_near(const LatentEstimate* nearby, LatentTable& table, Index rank, NoiseModel noise,
                   std::uint64_t seed) {
  if (nearby && nearby->factors.rank() == rank) return nearby->factors;
  if (nearby && nearby->expected_covariance.size() > 0) {
    Factors start = scatter_m_step(table, nearby->expected_covariance, nearby->factors, rank, noise);
    if (!is_too_faint_for_scatter(start)) return start;
  }
  return spectral_start(table, rank, noise, seed);
}

LatentEstimate fit_by_em(const LatentTable& table, const Factors& start, NoiseModel noise,
                         StoppingRule stopping) {
  if (scatter_form_is_cheaper(table, start.rank(), noise) && !is_too_faint_for_scatter(start)) {
    LatentEstimate estimate = fit_by_scatter_em(table, start, noise, stopping);
    if (estimate.termination != Termination::failed && !is_too_faint_for_scatter(estimate.factors))
      return estimate;
  }
  return fit_by_latent_em(table, start, noise, stopping);
}

LatentEstimate fit_by_latent_em(const LatentTable& table, const Factors& start, NoiseModel noise,
                                StoppingRule stopping) {
  const ParameterLayout layout(table.size(), start.rank(), noise);
  const double least_noise = noise == NoiseModel::shared ? kNoiseFloor : kUniquenessFloor;
  const Optimum optimum = maximize(
      [&](const Vector& point) {
        return latent_em_update(table, layout, layout.unflatten(point), least_noise);
      },
      layout.flatten(start), layout.lower_bounds(least_noise), stopping, table.execution());
  return estimate_of(layout.unflatten(optimum.point), optimum);
}

}  // namespace lingauss
