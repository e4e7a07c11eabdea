#include "imputer/members/base_model.h"

#include <numbers>
#include <numeric>

#include "base/random.h"
#include "latent/fit/m_step.h"
#include "latent/fit/variational.h"
#include "linalg/decompositions.h"
#include "linalg/products.h"

namespace lingauss {
namespace {

/// Enough to find each column's noise, in whose units the spectrum then shows the rank.
constexpr Index kFirstRank = 8;

/// Of rows' second moment, by subspace iteration.
Spectrum leading_axes(const Matrix& rows, Index count, Random& random) {
  constexpr int kIterations = 3;  // The variational steps go on from here.
  const auto height = static_cast<double>(rows.rows());
  if (rows.cols() <= std::min(rows.rows(), 4 * count)) return symmetric_eigen(gram(rows) / height, count);
  std::normal_distribution<double> normal;
  Matrix basis(rows.cols(), count);
  for (double& value : basis.reshaped()) value = normal(random);
  for (int iteration = 0; iteration < kIterations; ++iteration)
    basis = thin_qr(multiply(rows.transpose(), thin_qr(multiply(rows, basis)).basis)).basis;
  Spectrum axes = symmetric_eigen(gram(multiply(rows, basis)) / height);
  axes.vectors = multiply(basis, axes.vectors);
  return axes;
}

class BaseFit {
 public:
  BaseFit(const BoundedRows& coded, const DetectionLimit& curve, std::uint64_t seed,
          const Execution& execution)
      : coded_(&coded),
        curve_(&curve),
        execution_(&execution),
        random_(seed),
        rows_(static_cast<double>(coded.values.rows())),
        size_(coded.values.cols()),
        counts_((!coded.values.array().isNaN()).cast<double>().colwise().sum()),
        variances_(zero_filled().colwise().squaredNorm().transpose().cwiseQuotient(counts_.cwiseMax(1.0))) {
    state_.factors = {Matrix(size_, 0), Vector::Zero(size_), Vector::Ones(size_)};
  }

  ImputerMember run(double step_work) {
    constexpr int kStepsInRound = 6;
    constexpr int kMostRounds = 12;  // A noise of 1e-5 deviations is reached in about six.
    const Index most = highest_rank(step_work);
    start_from(zero_filled(), std::min(most, kFirstRank), 0);
    for (int round = 1;; ++round) {
      const bool has_settled = iterate(kStepsInRound);
      if (round == kMostRounds || (!grow(most) && has_settled)) break;
    }
    Factors& factors = state_.factors;
    return {.shrinkage = HUGE_VAL,
            .cluster_rows = Vector::Constant(1, rows_),
            .means = factors.mean.transpose(),
            .loadings = std::move(factors.loadings),
            .noise_variance = std::move(factors.noise),
            .uncertainty = pooled_where_complete(std::move(factors.uncertainty))};
  }

 private:
  [[nodiscard]] Matrix zero_filled() const {
    return coded_->values.array().isNaN().select(0.0, coded_->values);
  }

  [[nodiscard]] LowRankGaussian model() const {
    return LowRankGaussian({.kind = LowRankGaussian::Kind::factor_analysis,
                            .mean = state_.factors.mean,
                            .loadings = state_.factors.loadings,
                            .noise_variance = state_.factors.noise,
                            .detection_limits = curve_->for_columns(counts_),
                            .detection_edges = curve_->edges});
  }

  /// It leaves the noise half of a column's cells, and one of a row's.
  [[nodiscard]] Index highest_rank(double step_work) const {
    const auto size = static_cast<double>(size_);
    const double cells = counts_.sum() / rows_;
    const double listed =
        coded_->has_limits() || !curve_->values.empty() ? size : std::min(cells, size - cells);
    const auto work = [&](double q) { return q * q * (rows_ * (listed + q / 2) + 3 * size * q); };
    Index affordable = kFirstRank;
    while (work(static_cast<double>(affordable + 1)) < step_work) ++affordable;
    return std::min({affordable, size_ - 1, static_cast<Index>(counts_.mean() / 2),
                     std::max(kFirstRank, static_cast<Index>(cells) - 1)});
  }

  /// Looks for more components, if none was dropped or if the noise that hid them has since halved.
  bool grow(Index most) {
    const Factors& factors = state_.factors;
    const bool is_clearer = factors.noise.array().log().mean() < log_noise_at_look_ - std::numbers::ln2;
    if (factors.rank() >= most || (factors.rank() < rank_at_look_ && !is_clearer)) return false;
    const Matrix filled = model().impute(coded_->cells(), false, *execution_).values;
    return start_from(filled.rowwise() - factors.mean.transpose(),
                      std::min(most, 3 * factors.rank() + kFirstRank), factors.rank() + 1);
  }

  /// Starts from the principal axes of these rows, in units of each column's noise, if at least `least` of
  /// them stand above the noise. With 0, it takes all, and the rows have their columns' means in the gaps.
  bool start_from(Matrix rows, Index most, Index least) {
    constexpr Index kSpareAxes = 2;
    constexpr double kLeastSignal = 0.01;  // Of the noise. A loading of zero would stay so.
    Factors& factors = state_.factors;
    const Vector units = factors.noise.cwiseSqrt();
    rows.array().rowwise() /= units.transpose().array();
    const Spectrum axes = most > 0 ? leading_axes(rows, most, random_) : Spectrum{{}, Matrix(size_, 0)};

    // Marchenko and Pastur's edge, for the variance that the earlier axes leave.
    const double edge = std::pow(1 + std::sqrt(static_cast<double>(size_) / rows_), 2);
    const double total = rows.squaredNorm() / rows_;
    const auto rest = [&](Index rank) {
      return std::max(total - axes.values.head(rank).sum(), kNoiseFloor * (1 + total)) /
             static_cast<double>(size_ - rank);
    };
    Index rank = least == 0 ? most : 0;
    while (rank < most && axes.values[rank] > edge * rest(rank)) ++rank;
    log_noise_at_look_ = factors.noise.array().log().mean();
    rank_at_look_ = size_;
    if (rank < least) return false;
    rank_at_look_ = rank = std::min(most, rank + kSpareAxes);

    // A gap at its mean takes its share off the column's covariances, and a filled one off its noise.
    const Eigen::ArrayXd shares = counts_.cwiseMax(1.0) / rows_;
    const Eigen::ArrayXd signals =
        (axes.values.head(rank).array() - rest(rank)).max(kLeastSignal * rest(rank));
    factors.loadings =
        units.asDiagonal() * axes.vectors.leftCols(rank) * signals.sqrt().matrix().asDiagonal();
    if (least == 0) factors.loadings.array().colwise() /= shares.sqrt();
    factors.noise = (factors.noise.array() * rest(rank) / shares).min(1.0).max(kNoiseFloor);
    factors.uncertainty.resize(0, 0);
    state_.prior = Vector::Ones(rank);
    log_noise_at_look_ = factors.noise.array().log().mean();
    steps_ = 0;
    return true;
  }

  /// Says whether the fit has settled.
  bool iterate(int steps) {
    // The mean change in the columns' log noises. Closer fits give the same held-out error.
    constexpr double kSettled = 0.01;
    constexpr double kSettledUnderCurve = 0.002;  // Low gaps go on sinking after the noises have settled.
    constexpr int kStepsBeforePruning = 2;
    for (int step = 0; step < steps; ++step, ++steps_) {
      const Vector before = state_.factors.noise;
      const Index rank = state_.factors.rank();
      const LatentStatistics sums = expected_sums();
      update_regressions(sums);
      state_ = update_components(std::move(state_), sums, steps_ < kStepsBeforePruning ? 0 : 1);
      poll(*execution_);
      if (steps_ >= kStepsBeforePruning && state_.factors.rank() == rank &&
          (state_.factors.noise.array() / before.array()).log().abs().mean() <
              (curve_->values.empty() ? kSettled : kSettledUnderCurve))
        return true;
    }
    return false;
  }

  [[nodiscard]] LatentStatistics expected_sums() const {
    const Factors& factors = state_.factors;
    ColumnTransform whitening{size_, std::vector<Index>(size_), factors.mean, factors.noise.array().rsqrt()};
    std::iota(whitening.columns.begin(), whitening.columns.end(), 0);
    LatentEStep pass(std::move(whitening), factors.whitened_loadings(), factors.uncertainty,
                     coded_->values.rows(), curve_->for_columns(counts_), curve_->edges);
    pass.add(Block::of(coded_->cells()), *execution_);
    return pass.take();
  }

  /// [w_j; m_j] ~ N(K c_j, psi_j K), with K = (A_j + R_j)^-1 and R_j = psi_j diag(1 / v, next to 0).
  void update_regressions(const LatentStatistics& sums) {
    constexpr double kRidgeOfMean = 1e-6;  // For a column that has no cell among these rows.
    constexpr double kPriorCells = 4;      // At the columns' typical noise, so that a few cells leave some.
    Factors& factors = state_.factors;
    const Index rank = factors.rank();
    Matrix ridges = Matrix::Constant(size_, rank + 1, kRidgeOfMean);
    ridges.leftCols(rank) = factors.noise.replicate(1, rank) * state_.prior.cwiseInverse().asDiagonal();
    Matrix normal = sums.normal_matrices();
    if (normal.rows() < size_) normal = Matrix(normal.replicate(size_, 1));
    for (Index k = 0; k <= rank; ++k) normal.col(triangle(k) + k) += ridges.col(k);
    const ColumnRegression fitted = regress_columns(std::move(normal), sums.cross, true);
    const Vector deviations = factors.noise.cwiseSqrt();
    factors.loadings = deviations.asDiagonal() * fitted.coefficients.leftCols(rank);
    factors.mean += deviations.cwiseProduct(fitted.coefficients.col(rank));
    factors.uncertainty = fitted.inverses.leftCols(triangle(rank + 1));

    // With b = K c, the residual squares are y'y - b'c - b'R b, and the fit spends q + 1 - tr K R cells.
    const Matrix explained =
        fitted.coefficients.cwiseProduct(sums.cross.transpose() + ridges.cwiseProduct(fitted.coefficients));
    const Eigen::ArrayXd squares =
        (sums.squares - explained.rowwise().sum()).cwiseMax(0.0).cwiseProduct(factors.noise);
    Vector left = sums.with_censored(counts_).array() - static_cast<double>(rank + 1);
    for (Index k = 0; k <= rank; ++k)
      left += ridges.col(k).cwiseProduct(fitted.inverses.col(triangle(k) + k));
    const Eigen::ArrayXd freedom = (variances_.array() > 0).select(left.array().max(0.0), 0.0);
    const Eigen::ArrayXd own = (squares / freedom.max(kRidgeOfMean)).max(kNoiseFloor);
    const double typical = std::exp((freedom * own.log()).sum() / std::max(freedom.sum(), 1.0));
    // A column that has not varied may yet do so.
    factors.noise =
        (variances_.array() > 0)
            .select(((squares + kPriorCells * typical) / (freedom + kPriorCells)).max(kNoiseFloor), 1.0);
  }

  /// Between a complete column and one that lacks a row or two, the precisions of [w; m] differ by those
  /// rows' [z; 1][z; 1]', which would give the rows away. So such columns get their mean uncertainty.
  [[nodiscard]] Matrix pooled_where_complete(Matrix uncertainty) const {
    constexpr double kMostGaps = 2;
    std::vector<Index> columns;
    for (Index j = 0; j < size_; ++j) {
      if (counts_[j] >= rows_ - kMostGaps) columns.push_back(j);
    }
    if (columns.empty()) return uncertainty;
    const Matrix mean = uncertainty(columns, Eigen::all).colwise().mean();
    for (const Index j : columns) uncertainty.row(j) = mean;
    return uncertainty;
  }

  const BoundedRows* coded_;
  const DetectionLimit* curve_;
  const Execution* execution_;
  Random random_;
  double rows_;
  Index size_;
  /// Of each column's observed cells.
  Vector counts_;
  Vector variances_;
  VariationalState state_;
  /// Since the last start.
  int steps_ = 0;
  /// When it last looked at the spectrum: the rank that it took, or all columns if it found nothing.
  Index rank_at_look_ = 0;
  double log_noise_at_look_ = 0;
};

}  // namespace

ImputerMember fit_base_model(const BoundedRows& coded, const DetectionLimit& curve, double step_work,
                             std::uint64_t seed, const Execution& execution) {
  return BaseFit(coded, curve, seed, execution).run(step_work);
}

}  // namespace lingauss
