#include "verifier/chain/kernel_features.h"

#include <cmath>

#include "base/checks.h"
#include "base/random.h"
#include "linalg/eigen_search.h"
#include "linalg/products.h"

namespace lingauss {
namespace {

/// Relative to the largest, a smaller variance is not worth an axis. The kernel's subspace is found in
/// float32.
constexpr double kFaintAxis = 1e-6;

/// What one pattern of gaps does to y = V'x, for the axes V. With G = V'V over the gaps alone and
/// D = variances / (variances + noise), the y of a row with zeros in its gaps is expected to become
/// (I - G D)^-1 y, with the covariance noise (I - G D)^-1 G.
class KernelGaps {
 public:
  KernelGaps(const KernelFeatures& stage, std::vector<Index> columns) : columns_(std::move(columns)) {
    const Eigen::ArrayXd inverse_shares = 1 + stage.noise / stage.variances.array();
    completion_ = -gram(Matrix(stage.axes(columns_, Eigen::all)));
    completion_.diagonal() += inverse_shares.matrix();
    invert_positive_definite(completion_);
    completion_ = inverse_shares.matrix().asDiagonal() * completion_;
    const Eigen::ArrayXd errors = stage.noise * inverse_shares * (completion_.diagonal().array() - 1);
    is_mild_ = std::ssize(columns_) < stage.axes.rows() &&
               (errors * stage.scales.array().square()).sum() <= stage.largest_error;
  }

  [[nodiscard]] const std::vector<Index>& columns() const { return columns_; }
  [[nodiscard]] bool is_mild() const { return is_mild_; }
  [[nodiscard]] Vector expected(const Vector& seen) const { return multiply_vector(completion_, seen); }

 private:
  std::vector<Index> columns_;
  Matrix completion_;
  bool is_mild_;
};

/// Each row's z, or NaN where its gaps leave that too uncertain.
Matrix kernel_points(const KernelFeatures& stage, const Matrix& rows) {
  Matrix centred = rows.rowwise() - stage.centre.transpose();
  const bool has_gaps = any_not_finite(rows.data(), rows.size());
  if (has_gaps) centred = centred.array().isNaN().select(0.0, centred);
  Matrix points = multiply(centred, stage.axes);
  std::optional<KernelGaps> gaps;
  for (Index i = 0; has_gaps && i < rows.rows(); ++i) {
    std::vector<Index> columns;
    for (Index j = 0; j < rows.cols(); ++j) {
      if (std::isnan(rows(i, j))) columns.push_back(j);
    }
    if (columns.empty()) continue;
    if (!gaps || gaps->columns() != columns) gaps.emplace(stage, std::move(columns));
    points.row(i) = gaps->expected(points.row(i));
    if (!gaps->is_mild()) points.row(i).setConstant(std::numeric_limits<double>::quiet_NaN());
  }
  points *= stage.scales.asDiagonal();
  for (Index i = 0; stage.unit_length && i < points.rows(); ++i) points.row(i).normalize();
  return points;
}

Matrix kernel_values(const KernelFeatures& stage, const Matrix& points, const Execution& execution) {
  constexpr double kLeastExponent = -200;  // Products with smaller values would be slow subnormal numbers.
  Matrix values = multiply(points, stage.landmarks.transpose(), execution);
  const Eigen::RowVectorXd squares = stage.landmarks.rowwise().squaredNorm();
  for (Index i = 0; i < values.rows(); ++i) {
    const double square = points.row(i).squaredNorm();
    auto row = values.row(i).array();
    if (std::isfinite(square)) {
      row = (stage.sharpness * (2 * row - squares.array() - square)).max(kLeastExponent).exp();
    } else {
      row.setConstant(std::isnan(square) ? square : 0);
    }
  }
  return values;
}

/// Each component's variance in the kernel's metric.
Vector metric_variances(const PrincipalComponents& components, KernelMetric metric) {
  constexpr double kLeastShare = 0.01;  // About the error of a share, from a few thousand rows.
  const Eigen::ArrayXd variances = components.variances;
  if (metric == KernelMetric::all_components) return variances.sqrt();
  return variances.sqrt() * (1 - components.within.array() / variances).max(kLeastShare);
}

}  // namespace

PrincipalComponents::PrincipalComponents(const Moments& moments, const Execution& execution) {
  constexpr Index kMostComponents = 256;  // Further ones only add noise to a distance, even for faces.
  const GroupedMeans& between = moments.between;
  const Index size = moments.within.rows();
  const Matrix sums = between.weighted_gram(1, execution);
  centre = sums.row(size).head(size) / between.samples();
  const Matrix total = moments.within / between.samples() + covariance_of(sums);
  const auto [values, vectors] = symmetric_eigen(total);
  if (!(values[0] > 0)) throw SingularCovariance("no column varies");
  const Index count = std::min(kMostComponents, (values.array() > kFaintAxis * values[0]).count());
  axes = vectors.leftCols(count);
  variances = values.head(count);
  within = multiply(moments.within, axes, execution).cwiseProduct(axes).colwise().sum() /
           std::max(1.0, between.samples() - between.identities());
  if (count < size) other_variance = values.tail(size - count).mean();
}

KernelFeatures fit_kernel_features(const PrincipalComponents& components, KernelMetric metric,
                                   Index landmarks, Index count, std::uint64_t seed,
                                   const Execution& execution) {
  // The kernel falls to 1/e at this share of the mean square distance. From 0.5 to 1 the error hardly moves.
  constexpr double kWidth = 0.75;
  // Among more directions than this, a row's length is mostly noise, and would decide its kernel values.
  constexpr double kManyDirections = 64;
  constexpr double kLeastNoise = 1e-4;  // Of the mean variance. It keeps the gaps' system well conditioned.
  const Vector variances = metric_variances(components, metric);
  KernelFeatures stage{
      .centre = components.centre,
      .axes = components.axes,
      .scales = variances.cwiseQuotient(components.variances).cwiseSqrt(),
      .unit_length = std::pow(variances.sum(), 2) > kManyDirections * variances.squaredNorm(),
      .variances = components.variances,
      .noise = std::max(components.other_variance, kLeastNoise * components.variances.mean())};
  // Drawn among the columns and then projected, so that the signs of the axes do not matter.
  Random random(seed);
  stage.landmarks = multiply(standard_normal(landmarks, stage.axes.rows(), random), stage.axes, execution) *
                    variances.cwiseSqrt().asDiagonal();
  if (stage.unit_length) stage.landmarks.rowwise().normalize();
  stage.sharpness = 1 / (2 * kWidth * (stage.unit_length ? 1 : variances.sum()));

  // With K centred and Q'K Q = U L U', the weights Q U L^-1/2 give orthonormal axes in the kernel's space.
  Matrix kernel = kernel_values(stage, stage.landmarks, execution);
  const Vector means = kernel.rowwise().mean();
  kernel.colwise() -= means;
  kernel.rowwise() -= (means.array() - means.mean()).matrix().transpose();
  const Matrix basis = dominant_eigenspace(kernel.cast<float>(), std::min(count, kernel.rows()), execution);
  if (basis.cols() == 0) throw SingularCovariance("the kernel's landmarks are all alike");
  const auto [values, vectors] =
      symmetric_eigen(multiply(basis.transpose(), multiply(kernel, basis, execution), execution));
  const Index kept = (values.array() > kFaintAxis * values[0]).count();
  stage.weights = multiply(basis, vectors.leftCols(kept), execution);
  stage.weights.rowwise() -= stage.weights.colwise().mean().eval();
  stage.weights *= values.head(kept).cwiseSqrt().cwiseInverse().asDiagonal();
  return stage;
}

Matrix kernel_features(const KernelFeatures& stage, const Matrix& rows) {
  return multiply(kernel_values(stage, kernel_points(stage, rows), kSerial), stage.weights);
}

const KernelFeatures* last_kernel_features(std::span<const Stage> stages) {
  return stages.empty() ? nullptr : std::get_if<KernelFeatures>(&stages.back());
}

std::vector<Index> rows_without_features(std::span<const Stage> stages, const Matrix& staged) {
  std::vector<Index> lacking;
  for (Index i = 0; last_kernel_features(stages) && i < staged.rows(); ++i) {
    if (std::isnan(staged(i, staged.cols() - 1))) lacking.push_back(i);
  }
  return lacking;
}

// Each row is moved a little toward another. That shows how far an error in z moves the model's u, whose
// variance within an identity is 1.
double harmless_error(const KernelFeatures& stage, const JointBayesian& model, const Matrix& rows) {
  constexpr double kHarmlessVariance = 0.5;
  constexpr double kStep = 0.05;
  const Matrix steps = kStep * (rows.colwise().reverse() - rows);
  const Matrix moves = multiply(Matrix(kernel_features(stage, rows + steps) - kernel_features(stage, rows)),
                                model.parameters().projection);
  // A direction counts by the square of the share that identities have in it, as it does in a score.
  const Eigen::ArrayXd psi = model.parameters().between_variances;
  const Vector weights = (psi / (1 + psi)).square();
  const double harm = moves.colwise().squaredNorm().dot(weights) / weights.sum();
  const double error = multiply(steps, stage.axes).colwise().squaredNorm().dot(stage.scales.cwiseAbs2());
  return harm > 0 ? kHarmlessVariance * error / harm : 0;
}

}  // namespace lingauss
