#include <cmath>
#include <numbers>

#include "latent/model/distance_test.h"
#include "latent/model/model_rows.h"
#include "linalg/decompositions.h"
#include "linalg/products.h"

// The parts of LowRankGaussian that help to read its components and its scores.

namespace lingauss {

bool LowRankGaussian::is_standardized() const {
  return kind() == Kind::factor_analysis || (noise_variance().array() != noise_variance()[0]).any();
}

StandardizedSolution LowRankGaussian::standardized() const {
  const Vector common = independent_loadings().rowwise().squaredNorm();
  const Vector variances = common + noise_variance();
  const Vector weights = (variances.array() > 0).select(variances.cwiseSqrt().cwiseInverse(), 0.0);
  StandardizedSolution result{.loadings = weights.asDiagonal() * loadings(),
                              .communalities = common.cwiseProduct(weights.cwiseAbs2())};
  const WhitenedModel whitened(*this);
  const auto size = static_cast<double>(whitened.loadings.rows());
  if (kind() != Kind::factor_analysis) {
    // In noise variances, the eigenvalue along a component is 1 + w'w.
    const Eigen::ArrayXd signals = whitened.loadings.colwise().squaredNorm();
    result.variance_shares = (1 + signals) / (size + signals.sum());
  } else if (correlation_root_.size() == 0) {
    result.variance_shares = result.loadings.colwise().squaredNorm() / size;
  } else {
    result.variance_shares =
        gram(result.loadings).cwiseProduct(parameters_.factor_correlations).rowwise().sum() / size;
  }
  return result;
}

Matrix LowRankGaussian::score_limit(double level) const {
  constexpr Index kPoints = 181;
  if (!(level > 0 && level < 1)) fail("the level is ", level, "; it must lie between 0 and 1, as 0.95 does");
  if (rank() == 0) fail("the model has no components, and so no scores");
  // The scores of complete rows have the covariance L (I - M^-1) L'.
  const Matrix identity = Matrix::Identity(rank(), rank());
  Matrix doubt = identity + gram(WhitenedModel(*this).loadings);
  invert_positive_definite(doubt);
  const Index shown = std::min<Index>(rank(), 2);
  const Matrix root = (correlation_root_.size() > 0 ? correlation_root_ : identity).topRows(shown);
  const Spectrum axes = symmetric_eigen(multiply(multiply(root, Matrix(identity - doubt)), root.transpose()));
  const Vector radii = (DistanceTest(*this).t2_limit(shown, level) * axes.values).cwiseMax(0.0).cwiseSqrt();
  const Eigen::ArrayXd angles =
      Eigen::ArrayXd::LinSpaced(shown == 1 ? 2 : kPoints, 0, static_cast<double>(shown) * std::numbers::pi);
  Matrix circle(angles.size(), shown);
  circle.col(0) = radii[0] * angles.cos();
  if (shown == 2) circle.col(1) = radii[1] * angles.sin();
  return multiply(circle, axes.vectors.transpose());
}

Vector LowRankGaussian::projection_shrinkage() const {
  // The largest eigenvalue of noise passes its limit by about a percent, from 80 rows up.
  constexpr double kEdgeMargin = 1.05;
  Vector shrinkage = Vector::Ones(rank());
  if (findings().observed_counts.size() == 0) return shrinkage;
  const WhitenedModel whitened(*this);
  const auto size = static_cast<double>(whitened.loadings.rows());
  const double rows = findings().observed_counts(whitened.whitening.columns).mean();
  const double aspect = size / std::max(rows - 1, 1.0);
  // Maximum likelihood leaves the noise short by what the components took of it.
  const double noise =
      kind() == Kind::bayesian_pca ? 1 : (rows - 1) / std::max(rows - 1 - static_cast<double>(rank()), 1.0);
  const Matrix& uncertainty = parameters_.uncertainty;
  for (Index k = 0; k < rank(); ++k) {
    // The sample eigenvalue l is the one at which E[z^2] = w'w l / M^2 + 1 / M is 1, as it is after a fit.
    const double signal = whitened.loadings.col(k).squaredNorm();
    const double doubt = uncertainty.size() > 0 ? size * uncertainty.col(triangle(k) + k).mean() : 0;
    const double sample = (1 + signal + doubt) * (signal + doubt) / (signal * noise);
    if (signal == 0 || sample <= kEdgeMargin * std::pow(1 + std::sqrt(aspect), 2)) continue;
    // It comes from a true one, lambda: l = lambda (1 + aspect / (lambda - 1)). The shrinkage is lambda / l.
    const double half = (sample + 1 - aspect) / 2;
    shrinkage[k] = (half + std::sqrt(half * half - sample)) / sample;
  }
  return shrinkage;
}

}  // namespace lingauss
