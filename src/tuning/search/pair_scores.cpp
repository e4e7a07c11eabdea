#include "tuning/search/pair_scores.h"

#include <cmath>

#include "base/simd.h"

// With T = B + W and S = 2B + W, rows x and y that are rescaled by f and g score
//
//   f^2 own(x) + g^2 own(y) + f g x'(W^-1 - S^-1) y / 2 + log|T| - (log|S| + log|W|) / 2,
//
// where own(x) = x'T^-1 x / 2 - x'(S^-1 + W^-1) x / 4. The rescalings measure a row by x'W^-1 x, by x'T^-1 x,
// or by x'T^-1 B T^-1 x, which is the last less |T^-1 x|^2 in the metric W.

namespace lingauss {
namespace {

/// The inverse of W + `multiple` B.
class InverseCovariance {
 public:
  InverseCovariance(const ShrunkModel& model, double multiple) {
    const UnshrunkFit& fit = model.fit;
    const Vector variances = model.within + multiple * model.between;
    const double weight = multiple * model.loading_weight;
    log_volume_ =
        static_cast<double>(fit.unseen) * std::log(model.unseen_within + multiple * model.unseen_between);
    if (fit.dense_loadings.size() > 0) {
      dense_ = weight * fit.dense_loadings;
      dense_.diagonal() += variances;
      log_volume_ += invert_positive_definite(dense_);
      return;
    }
    // Woodbury: (D + F'F)^-1 = D^-1 - U'U, where U = R^-1 F D^-1 and R R' = I + F D^-1 F'.
    precisions_ = variances.cwiseInverse();
    const Vector whiten = precisions_.cwiseSqrt();
    correction_ = std::sqrt(weight) * fit.loadings * whiten.asDiagonal();
    Matrix inner = Matrix::Identity(correction_.rows(), correction_.rows());
    add_gram(correction_.transpose(), inner);
    const Matrix lower = cholesky(std::move(inner));
    solve_lower(lower, correction_);
    correction_ *= whiten.asDiagonal();
    log_volume_ += variances.array().log().sum() + log_determinant(lower);
  }

  /// Of the covariance, with the unseen directions.
  [[nodiscard]] double log_volume() const { return log_volume_; }

  [[nodiscard]] Vector diagonal() const {
    if (dense_.size() > 0) return dense_.diagonal();
    return precisions_ - correction_.colwise().squaredNorm().transpose();
  }

  template <class T>
  [[nodiscard]] MatrixOf<T> times(const MatrixOf<T>& rows) const {
    if (dense_.size() > 0) return multiply(rows, MatrixOf<T>(dense_.cast<T>()));
    MatrixOf<T> product = rows * precisions_.cast<T>().eval().asDiagonal();
    if (correction_.rows() == 0) return product;
    const MatrixOf<T> correction = correction_.cast<T>();
    gemm(T{-1}, multiply(rows, correction.transpose()), correction, T{1}, product);
    return product;
  }

 private:
  Matrix dense_;
  Vector precisions_;
  Matrix correction_;
  double log_volume_;
};

template <class T>
PairTerms terms_of_rows(const ShrunkModel& model, const MatrixOf<T>& rows, std::span<const Trial> trials) {
  using Row = Eigen::RowVector<T, Eigen::Dynamic>;
  const InverseCovariance total(model, 1);
  const InverseCovariance of_sum(model, 2);
  const MatrixOf<T> by_total = total.times(rows);
  MatrixOf<T> crossing = of_sum.times(rows);
  const Row within = model.within.cast<T>();
  const Row precisions = model.within.cwiseInverse().cast<T>();
  Vector own(rows.rows());
  Vector length(rows.rows());
  Vector weighted_length(rows.rows());
  Vector plain_length(rows.rows());
  for (Index i = 0; i < rows.rows(); ++i) {
    const double by_sum = rows.row(i).dot(crossing.row(i));
    plain_length[i] = rows.row(i).cwiseAbs2().dot(precisions);
    length[i] = rows.row(i).dot(by_total.row(i));
    weighted_length[i] = length[i] - by_total.row(i).cwiseAbs2().dot(within);
    own[i] = length[i] / 2 - (by_sum + plain_length[i]) / 4;
    crossing.row(i) = (rows.row(i).cwiseProduct(precisions) - crossing.row(i)) / 2;
  }

  const auto size = static_cast<double>(rows.cols());
  const auto unseen = static_cast<double>(model.fit.unseen);
  const double log_within = model.within.array().log().sum() + unseen * std::log(model.unseen_within);
  const double constant = total.log_volume() - (of_sum.log_volume() + log_within) / 2;
  // The trace of T^-1 B, which is what the weighted length is expected to be.
  const double expected_weighted =
      size - total.diagonal().dot(model.within) +
      unseen * model.unseen_between / (model.unseen_between + model.unseen_within);
  return {own,      weighted_length,   length,       plain_length, trial_products(crossing, rows, trials),
          constant, expected_weighted, size + unseen};
}

}  // namespace

template <class T>
Vector trial_products(const MatrixOf<T>& left, const MatrixOf<T>& right, std::span<const Trial> trials) {
  Vector products(trials.size());
  with_simd([&]<int Bytes>() {
    using V = Lanes<T, Bytes>;
    constexpr Index kLanes = Bytes / sizeof(T);
    constexpr Index kChains = 4;  // Independent sums, which hide the latency of a multiply-add.
    const Index size = left.cols();
    for (Index t = 0; t < products.size(); ++t) {
      const T* a = left.row(trials[t].enroll).data();
      const T* b = right.row(trials[t].test).data();
      V sums[kChains] = {};
      const auto add = [&](V& sum, Index j) {
        V x;
        V y;
        load_lanes(x, a + j);
        load_lanes(y, b + j);
        sum += x * y;
      };
      Index j = 0;
      for (; j + kChains * kLanes <= size; j += kChains * kLanes) {
#pragma GCC unroll 4
        for (Index c = 0; c < kChains; ++c) add(sums[c], j + c * kLanes);
      }
      for (; j + kLanes <= size; j += kLanes) add(sums[0], j);
      const V all = (sums[0] + sums[1]) + (sums[2] + sums[3]);
      T product = sum_lanes<T, Bytes>(all);
      for (; j < size; ++j) product += a[j] * b[j];
      products[t] = product;
    }
  });
  return products;
}

template Vector trial_products(const Matrix&, const Matrix&, std::span<const Trial>);

PairTerms& PairTerms::operator+=(const PairTerms& other) {
  own += other.own;
  weighted_length += other.weighted_length;
  total_length += other.total_length;
  plain_length += other.plain_length;
  cross += other.cross;
  constant += other.constant;
  expected_weighted += other.expected_weighted;
  directions += other.directions;
  return *this;
}

Vector PairTerms::scores(Rescaling rescaling, std::span<const Trial> trials) const {
  const auto factors_to = [](double expected, const Vector& lengths) {
    return Vector((lengths.array() > 0).select((std::max(0.0, expected) / lengths.array()).sqrt(), 1.0));
  };
  Vector factors = Vector::Ones(own.size());
  if (rescaling == Rescaling::weighted) factors = factors_to(expected_weighted, weighted_length);
  if (rescaling == Rescaling::kaldi) factors = factors_to(directions, total_length);
  if (rescaling == Rescaling::simple) factors = factors_to(directions, plain_length);
  const Vector terms = factors.array().square() * own.array() + constant / 2;
  Vector scores(cross.size());
  for (Index t = 0; t < scores.size(); ++t) {
    const auto [a, b] = trials[t];
    scores[t] = terms[a] + terms[b] + factors[a] * factors[b] * cross[t];
  }
  return scores;
}

Matrix PairScorer::along_axes() const {
  return multiply(Matrix(rows_.rowwise() - fit_.mean.transpose()), fit_.axes);
}

PairTerms PairScorer::terms(const Choices& choices, std::span<const Trial> trials, Precision precision,
                            double between_weight) {
  // A score is a difference of terms as large as x'W^-1 x, each good to a few times 1e-7.
  constexpr double kLargestRoundedTerm = 3e4;
  ShrunkModel model(fit_, choices);
  model.between *= between_weight;
  model.loading_weight *= between_weight;
  model.unseen_between *= between_weight;
  if (precision == Precision::float32) {
    if (rounded_.size() == 0) {
      const Matrix rows = along_axes();
      rounded_ = rows.cast<float>();
      mean_squares_ = rows.colwise().squaredNorm() / static_cast<double>(rows.rows());
    }
    const bool is_in_range = model.within.minCoeff() > std::sqrt(std::numeric_limits<float>::min());
    if (is_in_range && mean_squares_.cwiseQuotient(model.within).sum() < kLargestRoundedTerm) {
      return terms_of_rows(model, rounded_, trials);
    }
  }
  if (exact_.size() == 0) exact_ = along_axes();
  return terms_of_rows(model, exact_, trials);
}

}  // namespace lingauss
