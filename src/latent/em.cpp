#include "latent/em.h"

#include <cmath>
#include <limits>
#include <numbers>

#include "compute/decompositions.h"
#include "compute/products.h"

namespace lingauss {
namespace {

/// The likelihood as a function of one vector: each column's [w', m], then the log noise or noises.
class EmObjective {
 public:
  EmObjective(const LatentTable& table, Index rank, NoiseModel noise)
      : table_(&table),
        size_(table.size()),
        rank_(rank),
        shared_(noise == NoiseModel::shared),
        noises_(shared_ ? 1 : size_),
        floor_(shared_ ? kNoiseFloor : kUniquenessFloor) {}

  [[nodiscard]] Vector lower() const {
    Vector bounds = Vector::Constant(size_ * (rank_ + 1) + noises_, -std::numeric_limits<double>::infinity());
    bounds.tail(noises_).setConstant(std::log(floor_));
    return bounds;
  }

  [[nodiscard]] Vector flatten(const Factors& factors) const {
    Matrix coefficients(size_, rank_ + 1);
    coefficients.leftCols(rank_) = factors.loadings;
    coefficients.col(rank_) = factors.mean;
    return join(coefficients, factors.noise.head(noises_).array().log());
  }

  [[nodiscard]] Factors unflatten(const Vector& point) const {
    const Eigen::Map<const Matrix> coefficients(point.data(), size_, rank_ + 1);
    const Vector noise = point.tail(noises_).array().exp();
    return {coefficients.leftCols(rank_), coefficients.col(rank_),
            shared_ ? Vector::Constant(size_, noise[0]) : noise};
  }

  Appraisal operator()(const Vector& point) const {
    const Factors factors = unflatten(point);
    const Expectations sums = expect(*table_, factors);
    const Vector deviations = factors.noise.cwiseSqrt();
    Matrix whitened = Matrix::Zero(size_, rank_ + 1);
    whitened.leftCols(rank_) = factors.loadings.array().colwise() / deviations.array();

    // By Fisher's identity, the gradient is that of the expected log-likelihood of y and z together.
    Matrix normal = sums.normal_matrices();
    const Matrix cross = sums.cross.transpose();
    const Matrix slopes = cross - times_normal(whitened, normal);
    const Vector residuals = sums.squares - whitened.cwiseProduct(cross + slopes).rowwise().sum();
    const Vector counts = pool(table_->counts());

    Matrix fitted = regress_columns(std::move(normal), sums.cross, false).coefficients;
    const Vector ratios =
        pool(residuals - (fitted - whitened).cwiseProduct(slopes).rowwise().sum()).cwiseQuotient(counts);
    const Matrix moments = sums.moments();
    const Matrix standardiser = latent_standardiser(moments);
    const auto move = [&](double length) -> Matrix {
      const Matrix target = whitened + length * (fitted - whitened);
      return (multiply(target, standardiser) - whitened).array().colwise() * deviations.array();
    };

    // A row's leverages add up to q - tr M^-1, and are least when it is complete. Parameter expansion makes
    // up for that least share. The rest comes from the gaps, and is how far short EM leaves the loadings.
    const double absorbed =
        static_cast<double>(table_->rows() * rank_) - (moments - sums.mean_moments).trace();
    const double mean_leverage = absorbed / table_->cells();
    const Vector least = complete_leverages(whitened);
    const double lengthening = std::clamp((1 - least.mean()) / (1 - mean_leverage), 1.0, 1.8);
    const Vector leverage = shared_ ? Vector::Constant(1, mean_leverage) : least;
    Vector safe(noises_);
    Vector bold(noises_);
    for (Index j = 0; j < noises_; ++j) {
      const double noise = factors.noise[j];
      safe[j] = std::log(std::max(noise * ratios[j], floor_) / noise);
      bold[j] = std::log(std::max(bold_noise(noise, noise * ratios[j], leverage[j]), floor_) / noise);
    }
    return {log_likelihood_of(*table_, factors, sums),
            join(slopes.array().colwise() / deviations.array(), (pool(residuals) - counts) / 2),
            join(move(1), safe), join(move(lengthening), bold)};
  }

 private:
  static Vector join(const Matrix& coefficients, const Vector& noise) {
    Vector joined(coefficients.size() + noise.size());
    std::copy_n(coefficients.data(), coefficients.size(), joined.data());
    joined.tail(noise.size()) = noise;
    return joined;
  }

  [[nodiscard]] Vector pool(const Vector& by_column) const {
    return shared_ ? Vector::Constant(1, by_column.sum()) : by_column;
  }

  [[nodiscard]] Matrix times_normal(const Matrix& coefficients, const Matrix& normal) const {
    if (normal.rows() == 1) return multiply(coefficients, unpack_triangle(normal.data(), rank_ + 1));
    Matrix product(size_, rank_ + 1);
    for (Index j = 0; j < size_; ++j)
      multiply_triangle(&normal(j, 0), &coefficients(j, 0), rank_ + 1, &product(j, 0));
    return product;
  }

  /// w_j' M^-1 w_j for a complete row.
  static Vector complete_leverages(const Matrix& whitened) {
    Matrix precision = gram(whitened);
    // The relative part keeps it positive definite when the noise is at its floor.
    precision.diagonal().array() += 1 + 1e-12 * precision.diagonal().array();
    Matrix solved = whitened.transpose();
    solve_lower(cholesky(std::move(precision)), solved);
    return solved.colwise().squaredNorm();
  }

  const LatentTable* table_;
  Index size_;
  Index rank_;
  bool shared_;
  Index noises_;
  double floor_;
};

}  // namespace

Expectations expect(const LatentTable& table, const Factors& factors) {
  const Index rank = factors.loadings.cols();
  const Index column_values = 8 * rank + (table.complete() ? 0 : 3 * record_width(rank));
  require_memory(8 * static_cast<double>(table.size() * column_values),
                 text("a fit of rank ", rank, " to ", table.size(), " columns"), "Use fewer components");
  ColumnFrame frame = table.frame();
  const Vector deviations = factors.noise.cwiseSqrt();
  frame.centre += factors.mean.cwiseQuotient(frame.weight);
  frame.weight.array() /= deviations.array();
  ExpectationPass pass(std::move(frame), factors.loadings.array().colwise() / deviations.array(),
                       factors.uncertainty, table.complete() ? 0 : table.rows());
  table.data().run(pass, table.execution());
  Expectations sums = pass.take();
  if (sums.cross.size() == 0 || sums.mean_moments(rank, rank) != static_cast<double>(table.rows())) {
    fail("the data changed while it was being read: it had ", table.rows(), " rows at first");
  }
  return sums;
}

double log_likelihood_of(const LatentTable& table, const Factors& factors, const Expectations& sums) {
  return -(sums.misfit + table.counts().dot((2 * std::numbers::pi * factors.noise).array().log().matrix())) /
         2;
}

Factors spectral_start(LatentTable& table, Index rank, NoiseModel noise, std::uint64_t seed,
                       const Vector& scales) {
  const Index size = table.size();
  const Spectrum axes = table.rough_axes(rank, seed, scales);
  const Vector weights = scales.size() > 0 ? scales : Vector::Ones(size);
  const Vector shares = table.counts() / static_cast<double>(table.rows());
  const double trace = (shares.array() * table.variances().array() * weights.array().square()).sum();
  const double rest = std::max((trace - axes.values.sum()) / static_cast<double>(size - rank), kNoiseFloor);
  // EM never leaves a loading of zero.
  Matrix loadings =
      axes.vectors.array().rowwise() * (axes.values.array() - rest).max(0.01 * rest).sqrt().transpose();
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
        std::max({unexplained.dot(table.counts()) / table.cells(), rest / 20, kNoiseFloor}));
  } else {
    unexplained = unexplained.cwiseMax(10 * kUniquenessFloor);
  }
  return {std::move(loadings), Vector::Zero(size), std::move(unexplained)};
}

LatentEstimate fit_by_em(const LatentTable& table, const Factors& start, NoiseModel noise,
                         Stopping stopping) {
  const EmObjective objective(table, start.loadings.cols(), noise);
  const Ascent ascent =
      climb(objective, objective.flatten(start), objective.lower(), stopping, table.execution());
  return estimate_of(objective.unflatten(ascent.point), ascent);
}

LatentEstimate estimate_of(Factors factors, const Ascent& ascent) {
  const std::vector<double>& values = ascent.history;
  return {std::move(factors),
          values.back(),
          {values.begin() + (values.size() > 1 ? 1 : 0), values.end()},
          ascent.converged};
}

double bold_noise(double noise, double after, double leverage) {
  constexpr double kFurthest = 8;
  after = std::max(after, 0.0);
  return std::clamp(noise + (after - noise) / std::max(1 - leverage, 1e-3), after / kFurthest,
                    after * kFurthest);
}

}  // namespace lingauss
