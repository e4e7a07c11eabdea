#include "mixture/mixture_em.h"

#include <cmath>

#include "latent/fit/m_step.h"
#include "linalg/products.h"

namespace lingauss {
namespace {

/// A cluster's noise has a prior worth this many cells, at the clusters' pooled noise. So a cluster cannot
/// gain without bound from rows that repeat, and a lone cluster has its maximum-likelihood noise.
constexpr double kNoisePriorCells = 2;
/// A loading and a mean have a prior of this many times the column's variance. It counts only where the
/// cluster has next to no cells in the column.
constexpr double kCoefficientPriorVariance = 4;
/// Of a column's variance. The spread within a cluster may be far below factor analysis's own floor.
constexpr double kLeastClusterUniqueness = 1e-6;

double least_noise(NoiseModel noise) {
  return noise == NoiseModel::shared ? kNoiseFloor : kLeastClusterUniqueness;
}

/// A cluster after the regression of its columns, with what the noise's update needs.
struct ClusterUpdate {
  Factors factors;
  /// For each column: the expected sum of squared residuals, and the cells that it is over.
  Vector residuals;
  Vector cells;
};

ClusterUpdate update_cluster(const Factors& factors, const LatentStatistics& sums, const Vector& variances) {
  const Index rank = factors.rank();
  const Index size = variances.size();
  const Vector deviations = factors.noise.cwiseSqrt();
  Matrix normal = sums.normal_matrices();
  if (normal.rows() < size) normal = Matrix(normal.replicate(size, 1));
  ClusterUpdate update{{}, Vector(size), normal.col(triangle(rank + 1) - 1)};

  // [w_j; m_j] = (A_j + r_j I)^-1 (c_j + r_j p_j), where the prior's centre p_j is at the table's mean
  const Vector ridges = factors.noise.cwiseQuotient(kCoefficientPriorVariance * variances);
  Matrix ridged = normal;
  for (Index a = 0; a <= rank; ++a) ridged.col(triangle(a) + a) += ridges;
  Matrix cross = sums.cross;
  cross.row(rank) -= ridges.cwiseProduct(factors.mean).cwiseQuotient(deviations).transpose();
  Matrix fitted = regress_columns(std::move(ridged), cross, false).coefficients;

  // s_j - 2 b_j'c_j + b_j'A_j b_j
  Vector product(rank + 1);
  for (Index j = 0; j < size; ++j) {
    multiply_triangle(&normal(j, 0), &fitted(j, 0), rank + 1, product.data());
    const double left = sums.squares[j] + fitted.row(j).dot(product - 2 * sums.cross.col(j));
    update.residuals[j] = factors.noise[j] * std::max(left, 0.0);
  }
  fitted = multiply(fitted, latent_standardiser(sums.moments())).array().colwise() * deviations.array();
  update.factors = {fitted.leftCols(rank), factors.mean + fitted.col(rank), {}};
  return update;
}

MixtureFactors mixture_m_step(const MixtureProblem& problem, const MixtureFactors& mixture,
                              const MixtureStatistics& sums) {
  const Index rank = mixture.rank();
  const Index size = problem.variances.size();
  Vector rows(mixture.size());
  for (Index k = 0; k < rows.size(); ++k) rows[k] = sums.clusters[k].mean_moments(rank, rank);
  std::vector<Index> kept;
  for (Index k = 0; k < rows.size(); ++k) {
    if (rows[k] >= std::min(least_cluster_rows(rank), rows.maxCoeff())) kept.push_back(k);
  }

  const ParameterLayout layout(size, rank, problem.noise);
  std::vector<ClusterUpdate> updates;
  Vector residuals;
  Vector cells;
  for (const Index k : kept) {
    updates.push_back(update_cluster(mixture.clusters[k], sums.clusters[k], problem.variances));
    add_part(residuals, layout.pool(updates.back().residuals));
    add_part(cells, layout.pool(updates.back().cells));
  }
  // A column can have no cells in a sample of the rows. It then keeps its variance as noise.
  const Vector prior = (cells.array() >= 1).select(residuals.cwiseQuotient(cells), 1.0);
  const double least = least_noise(problem.noise);

  MixtureFactors next{rows(kept) / rows(kept).sum(), {}};
  for (ClusterUpdate& update : updates) {
    const Vector noise = (layout.pool(update.residuals) + kNoisePriorCells * prior).array() /
                         (layout.pool(update.cells).array() + kNoisePriorCells);
    update.factors.noise = noise.cwiseMax(least).replicate(size / layout.noises(), 1);
    next.clusters.push_back(std::move(update.factors));
  }
  return next;
}

}  // namespace

std::vector<Index> noiseless_coordinates(const MixtureFactors& mixture, NoiseModel noise) {
  std::vector<Index> found;
  for (Index j = 0; j < mixture.clusters[0].noise.size(); ++j) {
    const auto at_floor = [&](const Factors& own) { return own.noise[j] <= least_noise(noise); };
    if (std::ranges::all_of(mixture.clusters, at_floor)) found.push_back(j);
  }
  return found;
}

MixtureEstimate fit_mixture_by_em(const MixtureProblem& problem, MixtureFactors start,
                                  StoppingRule stopping) {
  const double values =
      static_cast<double>(start.size() * problem.variances.size() * packed_width(start.rank() + 1));
  require_memory(32 * values, text("a fit of ", start.size(), " clusters of rank ", start.rank()),
                 "Use fewer clusters or components");
  MixtureEstimate estimate{std::move(start)};
  for (Index step = 0;; ++step) {
    poll(*problem.execution, {"EM steps", step, 0});
    MixtureEStep pass(problem.coordinates, estimate.mixture, problem.rows);
    problem.data->run(pass, *problem.execution);
    const MixtureStatistics sums = pass.take();
    if (sums.rows != static_cast<double>(problem.rows))
      fail("the data changed while it was being read: it had ", problem.rows, " rows at first");
    if (!std::isfinite(sums.log_likelihood))
      fail("the fit broke down: its log-likelihood is not a number. Use fewer clusters or components");

    // The priors can cost the likelihood a little, so a change of either sign counts.
    const bool settled =
        step > 0 && std::abs(sums.log_likelihood - estimate.log_likelihood()) <= stopping.least_gain;
    estimate.history.push_back(sums.log_likelihood);
    MixtureFactors next = mixture_m_step(problem, estimate.mixture, sums);
    const bool whole = next.size() == estimate.mixture.size();
    estimate.converged = settled && whole;
    if (estimate.converged || (step >= stopping.max_steps && whole)) return estimate;
    estimate.mixture = std::move(next);
  }
}

}  // namespace lingauss
