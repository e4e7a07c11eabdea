#include "latent/model/distance_test.h"

#include <algorithm>
#include <cmath>

#include "linalg/decompositions.h"
#include "math/distributions.h"

namespace lingauss {

DistanceTest::DistanceTest(const LowRankGaussian& model)
    : rank_(static_cast<double>((model.loadings().colwise().squaredNorm().array() > 0).count())) {
  constexpr double kKnownParameters = 1e12;  // Rows, for a model that does not say how many it saw.
  constexpr double kLeastFreedom = 3;        // With fewer, a t variable has no variance.
  const Vector& counts = model.findings().observed_counts;
  const Vector used = (model.noise_variance().array() > 0).cast<double>();
  rows_ = std::max(counts.size() > 0 ? counts.dot(used) / used.sum() : kKnownParameters,
                   rank_ + 1 + kLeastFreedom);
  const double freedom = rows_ - rank_ - 1;
  noise_freedom_ = freedom * std::max(used.sum() - rank_, 1.0);
  // Maximum likelihood divides by the rows, and a column with a noise of its own has t residuals.
  if (model.kind() == LowRankGaussian::Kind::factor_analysis) own_noise_excess_ = freedom / (freedom - 2);
  if (model.kind() != LowRankGaussian::Kind::bayesian_pca)
    noise_shortfall_ = freedom / own_noise_excess_ / rows_;
}

Distance DistanceTest::distance(double t2, double spe, double cells) const {
  const double within = std::min(rank_, cells);
  // A residual is a regression's error of prediction, which grows with the row's leverage.
  const double squares = noise_shortfall_ * spe / (1 + (1 + t2) / rows_);
  return {.square = (rows_ - within / 2 - 1) * std::log1p(t2 / (rows_ + 1)) +
                    (noise_freedom_ + (cells - within) / 2 - 1) * std::log1p(squares / noise_freedom_),
          .freedom = cells};
}

double DistanceTest::t2_limit(Index components, double level) const {
  const double chi_square =
      components == 1 ? std::pow(normal_quantile((1 + level) / 2), 2) : -2 * std::log1p(-level);
  return (rows_ + 1) * std::expm1(chi_square / (rows_ - static_cast<double>(components) / 2 - 1));
}

Vector hotelling_t2(const LatentPosteriors& posteriors, Index rank) {
  constexpr double kUnseen = 1e-12;  // A direction that a row's cells do not see has z = 0, and no variance.
  if (posteriors.tile().complete() && rank > 0) {
    Matrix lower =
        (1 + kUnseen) * Matrix::Identity(rank, rank) - unpack_triangle(posteriors.covariance(0), rank);
    if (try_cholesky(lower)) {
      Matrix scores = posteriors.means().leftCols(rank).transpose();
      solve_lower(lower, scores);
      return scores.colwise().squaredNorm();
    }
  }
  Matrix systems = Matrix::Zero(posteriors.rows(), packed_width(rank));
  for (Index i = 0; i < systems.rows(); ++i) {
    systems.row(i).head(triangle(rank)) = -Eigen::Map<const Vector>(posteriors.covariance(i), triangle(rank));
    for (Index k = 0; k < rank; ++k) systems(i, triangle(k) + k) += 1 + kUnseen;
  }
  systems.middleCols(triangle(rank), rank) = posteriors.means().leftCols(rank);
  Vector unused(systems.rows());
  Vector t2(systems.rows());
  PackedSolver(rank).solve(systems, PackedSolver::Want::solution, unused.data(), t2.data());
  return t2;
}

}  // namespace lingauss
