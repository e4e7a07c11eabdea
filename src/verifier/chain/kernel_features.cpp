#include "verifier/chain/kernel_features.h"

#include <cmath>
#include <numeric>

#include "base/checks.h"
#include "base/random.h"
#include "linalg/decompositions.h"
#include "linalg/products.h"
#include "math/exponentials.h"

namespace lingauss {
namespace {

/// Relative to the largest, a smaller variance is not worth an axis.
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

Matrix kernel_at_points(const KernelFeatures& stage, const Matrix& points, const Execution& execution) {
  constexpr double kLeastExponent = -200;  // Products with smaller values would be slow subnormal numbers.
  Matrix values = multiply(points, stage.landmarks.transpose(), execution);
  const Eigen::RowVectorXd squares = stage.landmarks.rowwise().squaredNorm();
  for (Index i = 0; i < values.rows(); ++i) {
    const double square = points.row(i).squaredNorm();
    Eigen::Map<Eigen::Array<double, 1, Eigen::Dynamic>> row(&values(i, 0), values.cols());
    if (std::isfinite(square)) {
      row = (stage.sharpness * (2 * row - squares.array() - square)).max(kLeastExponent).min(-kLeastExponent);
      exponentiate({row.data(), row.data() + row.size()});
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

/// The components that the metric measures, ascending.
std::vector<Index> measured_components(const Vector& variances, KernelMetric metric) {
  // Some hundred landmarks resolve no more, and the rest only blur a distance. Omniglot's EER is 6% lower
  // with 28 to 56 than with 250, and handwriting needs all its 40.
  constexpr Index kMostDiscriminant = 48;
  std::vector<Index> chosen(variances.size());
  std::iota(chosen.begin(), chosen.end(), 0);
  if (metric == KernelMetric::all_components) return chosen;
  std::ranges::stable_sort(chosen, std::greater(), [&](Index k) { return variances[k]; });
  chosen.resize(std::min(kMostDiscriminant, variances.size()));
  std::ranges::sort(chosen);
  return chosen;
}

}  // namespace

PrincipalComponents::PrincipalComponents(const Moments& moments, const Spectrum& spectrum,
                                         const Execution& execution) {
  constexpr Index kMostComponents = 256;  // Further ones only add noise to a distance, even for faces.
  const GroupedMeans& between = moments.between;
  Vector weights = between.units;
  for (const auto& group : between.groups) weights.segment(group.first, group.size) *= group.samples;
  centre = multiply_vector(between.means.transpose(), weights) / between.samples();
  const auto& [values, vectors] = spectrum;
  if (!(values[0] > 0)) throw SingularCovariance("no column varies");
  const Index count = std::min(kMostComponents, (values.array() > kFaintAxis * values[0]).count());
  axes = vectors.leftCols(count);
  variances = values.head(count);
  within = multiply(moments.within, axes, execution).cwiseProduct(axes).colwise().sum() /
           std::max(1.0, between.samples() - between.identities());
  total_variance = values.sum();
}

KernelFeatures fit_kernel_features(const PrincipalComponents& components, KernelMetric metric, Index count,
                                   std::uint64_t seed, const Execution& execution) {
  // The kernel falls to 1/e at this share of the mean square distance. From 0.5 to 1 the error hardly moves.
  constexpr double kWidth = 0.75;
  // Among more directions than this, a row's length is mostly noise, and would decide its kernel values.
  constexpr double kManyDirections = 64;
  constexpr double kLeastNoise = 1e-4;  // Of the mean variance. It keeps the gaps' system well conditioned.
  // Of the kernel's diagonal of 1. It lets landmarks coincide, and leaves the features ten digits.
  constexpr double kJitter = 1e-6;
  // A few features are smoother as the leading axes of more landmarks, which takes a third off the EER on
  // rings. Of many, that takes four times as long, for 1% of EER on Omniglot.
  constexpr Index kLandmarksForAFeature = 4;
  constexpr Index kEnoughLandmarks = 192;
  const Vector of_all = metric_variances(components, metric);
  const std::vector<Index> chosen = measured_components(of_all, metric);
  const Vector variances = of_all(chosen);
  KernelFeatures stage{
      .centre = components.centre,
      .axes = components.axes(Eigen::all, chosen),
      .unit_length = std::pow(variances.sum(), 2) > kManyDirections * variances.squaredNorm(),
      .variances = components.variances(chosen)};
  stage.scales = variances.cwiseQuotient(stage.variances).cwiseSqrt();
  const auto others = static_cast<double>(std::max<Index>(1, stage.axes.rows() - stage.axes.cols()));
  stage.noise = std::max((components.total_variance - stage.variances.sum()) / others,
                         kLeastNoise * stage.variances.mean());
  // Drawn among the columns and then projected, so that the signs of the axes do not matter.
  Random random(seed);
  const Index landmarks = std::max(count, std::min(kLandmarksForAFeature * count, kEnoughLandmarks));
  stage.landmarks = multiply(standard_normal(landmarks, stage.axes.rows(), random), stage.axes, execution) *
                    variances.cwiseSqrt().asDiagonal();
  if (stage.unit_length) stage.landmarks.rowwise().normalize();
  stage.sharpness = 1 / (2 * kWidth * (stage.unit_length ? 1 : variances.sum()));

  // With K = V D V' = L L', the weights V D^-1/2 and L'^-1 both give orthonormal axes in the kernel's space.
  Matrix kernel = kernel_at_points(stage, stage.landmarks, execution);
  kernel.diagonal().array() += kJitter;
  if (count < landmarks) {
    const auto [values, vectors] = symmetric_eigen(kernel);
    stage.weights = vectors.leftCols(count) * values.head(count).cwiseSqrt().cwiseInverse().asDiagonal();
    return stage;
  }
  stage.weights = Matrix::Identity(count, count);
  solve_lower_transposed(cholesky(std::move(kernel)), stage.weights);
  return stage;
}

Matrix kernel_values(const KernelFeatures& stage, const Matrix& rows) {
  return kernel_at_points(stage, kernel_points(stage, rows), kSerial);
}

Matrix kernel_features(const KernelFeatures& stage, const Matrix& rows) {
  return multiply(kernel_values(stage, rows), stage.weights);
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
  const Matrix changes = kernel_values(stage, rows + steps) - kernel_values(stage, rows);
  const Matrix moves =
      multiply(multiply(changes, stage.weights), model.parameters().projection.leftCols(model.rank()));
  // A direction counts by the square of the share that identities have in it, as it does in a score.
  const Eigen::ArrayXd psi = model.parameters().between_variances.head(model.rank());
  const Vector weights = (psi / (1 + psi)).square();
  const double harm = moves.colwise().squaredNorm().dot(weights) / weights.sum();
  const double error = multiply(steps, stage.axes).colwise().squaredNorm().dot(stage.scales.cwiseAbs2());
  return harm > 0 ? kHarmlessVariance * error / harm : 0;
}

}  // namespace lingauss
