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

/// The trace of a product of two symmetric matrices needs no more of one than the other's bands.
double trace_of_product(const Tridiagonal& a, const Tridiagonal& b) {
  return a.diagonal.dot(b.diagonal) + 2 * a.beside.dot(b.beside);
}

/// A positive definite tridiagonal matrix as M D M', with M unit lower bidiagonal.
class BandFactor {
 public:
  explicit BandFactor(const Tridiagonal& matrix) : pivots_(matrix.diagonal), multipliers_(matrix.beside) {
    for (Index j = 0; j < pivots_.size(); ++j) {
      if (j > 0) pivots_[j] -= multipliers_[j - 1] * matrix.beside[j - 1];
      if (!(pivots_[j] > 0)) throw SingularCovariance("a covariance matrix is singular");
      multipliers_[j] /= pivots_[j];
    }
  }

  [[nodiscard]] double log_volume() const { return pivots_.array().log().sum(); }

  /// The inverse's entries within the bands.
  [[nodiscard]] Tridiagonal inverse_bands() const {
    Tridiagonal inverse{pivots_.cwiseInverse(), Vector::Zero(pivots_.size())};
    for (Index j = pivots_.size() - 2; j >= 0; --j) {
      inverse.beside[j] = -multipliers_[j] * inverse.diagonal[j + 1];
      inverse.diagonal[j] -= multipliers_[j] * inverse.beside[j];
    }
    return inverse;
  }

  /// Multiplies by D^-1/2 M^-1. Here and below, a vector is a column, so that a step takes many at once.
  template <class T>
  void whiten(MatrixOf<T>& columns) const {
    for (Index j = 0; j < pivots_.size(); ++j) {
      const double link = j > 0 ? multipliers_[j - 1] * std::sqrt(pivots_[j - 1] / pivots_[j]) : 0;
      substitute(columns, j, std::max<Index>(0, j - 1), link);
    }
  }
  /// Multiplies by the transpose of that.
  template <class T>
  void finish_solving(MatrixOf<T>& columns) const {
    for (Index j = pivots_.size() - 1; j >= 0; --j)
      substitute(columns, j, std::min(pivots_.size() - 1, j + 1), multipliers_[j]);
  }
  template <class T>
  [[nodiscard]] MatrixOf<T> solved(MatrixOf<T> columns) const {
    whiten(columns);
    finish_solving(columns);
    return columns;
  }

 private:
  template <class T>
  void substitute(MatrixOf<T>& columns, Index row, Index known, double link) const {
    with_simd([own = columns.row(row).data(), other = columns.row(known).data(), count = columns.cols(),
               scale = static_cast<T>(1 / std::sqrt(pivots_[row])),
               share = static_cast<T>(link)]<int Bytes>() {
      for (Index i = 0; i < count; ++i) own[i] = scale * own[i] - share * other[i];
    });
  }

  Vector pivots_;
  Vector multipliers_;
};

/// The inverse of `bands` + `weight` L'L, for `loadings` that are L' or else L'L.
class InverseCovariance {
 public:
  InverseCovariance(const Tridiagonal& bands, const Matrix& loadings, double weight) : factor_(bands) {
    const Index size = loadings.rows();
    if (loadings.cols() == size) {
      dense_ = weight * loadings;
      dense_.diagonal() += bands.diagonal;
      for (Index j = 0; j + 1 < size; ++j) dense_(j + 1, j) += bands.beside[j];
      log_volume_ = invert_positive_definite(dense_);
      return;
    }
    // Woodbury: (C C' + F F')^-1 = (C C')^-1 - U U', where G = C^-1 F, R R' = I + G'G and U = C'^-1 G R'^-1.
    Matrix whitened = std::sqrt(weight) * loadings;
    factor_.whiten(whitened);
    Matrix inner = Matrix::Identity(loadings.cols(), loadings.cols());
    add_gram(whitened, inner);
    const Matrix lower = cholesky(std::move(inner));
    Matrix turned = whitened.transpose();
    solve_lower(lower, turned);
    correction_ = turned.transpose();
    factor_.finish_solving(correction_);
    log_volume_ = factor_.log_volume() + log_determinant(lower);
  }

  /// Of the covariance.
  [[nodiscard]] double log_volume() const { return log_volume_; }

  [[nodiscard]] Tridiagonal bands() const {
    Tridiagonal inverse = factor_.inverse_bands();
    const Index size = inverse.diagonal.size();
    const auto entry = [&](Index i, Index j, double of_bands) {
      return dense_.size() > 0 ? dense_(i, j) : of_bands - correction_.row(i).dot(correction_.row(j));
    };
    for (Index j = 0; j < size; ++j) {
      inverse.diagonal[j] = entry(j, j, inverse.diagonal[j]);
      if (j + 1 < size) inverse.beside[j] = entry(j + 1, j, inverse.beside[j]);
    }
    return inverse;
  }

  template <class T>
  [[nodiscard]] MatrixOf<T> times(const MatrixOf<T>& columns) const {
    if (dense_.size() > 0) return multiply(MatrixOf<T>(dense_.cast<T>()), columns);
    MatrixOf<T> product = factor_.solved(columns);
    if (correction_.size() == 0) return product;
    const MatrixOf<T> correction = correction_.cast<T>();
    gemm(T{-1}, correction, multiply(correction.transpose(), columns), T{1}, product);
    return product;
  }

 private:
  BandFactor factor_;
  Matrix dense_;
  Matrix correction_;
  double log_volume_;
};

/// W, and the inverses of W, T and S.
struct ShrunkModel {
  Tridiagonal within;
  BandFactor of_within;
  InverseCovariance total;
  InverseCovariance of_sum;
};

/// Adds `weight` times the product of two rows' entries to `sums`.
template <class T>
void add_entry_products(double weight, const T* a, const T* b, Vector& sums) {
  double* const to = sums.data();
  for (Index i = 0, count = sums.size(); i < count; ++i)
    to[i] += weight * static_cast<double>(a[i]) * static_cast<double>(b[i]);
}

/// Sets the terms of each row and trial.
template <class T>
void set_row_terms(const ShrunkModel& model, const Matrix& rows, std::span<const Trial> trials,
                   PairTerms& terms) {
  // So many rows stay in the second-level cache through all the steps, and repay a product.
  constexpr Index kTile = 256;
  constexpr Index kInLine = 64 / sizeof(T);
  const Index size = rows.cols();
  // Zeros fill the last vector of a row.
  MatrixOf<T> padded = MatrixOf<T>::Zero(rows.rows(), tile_count(size, kInLine) * kInLine);
  MatrixOf<T> crossing = padded;
  padded.leftCols(size) = rows.cast<T>();
  terms.own = terms.weighted_length = terms.total_length = terms.plain_length = Vector(rows.rows());
  const Index tile = tile_count(rows.rows(), tile_count(rows.rows(), kTile));
  for (Index first = 0; first < rows.rows(); first += tile) {
    const Index count = std::min(tile, rows.rows() - first);
    const MatrixOf<T> columns = padded.block(first, 0, count, size).transpose();
    const MatrixOf<T> by_total = model.total.times(columns);
    const MatrixOf<T> by_sum = model.of_sum.times(columns);
    const MatrixOf<T> by_within = model.of_within.solved(columns);
    Vector length = Vector::Zero(count);
    Vector sum_length = length;
    Vector plain_length = length;
    Vector noise = length;
    with_simd([&]<int Bytes>() {
      for (Index j = 0; j < size; ++j) {
        const T* own = by_total.row(j).data();
        add_entry_products(1, columns.row(j).data(), own, length);
        add_entry_products(1, columns.row(j).data(), by_sum.row(j).data(), sum_length);
        add_entry_products(1, columns.row(j).data(), by_within.row(j).data(), plain_length);
        add_entry_products(model.within.diagonal[j], own, own, noise);
        if (j + 1 < size) add_entry_products(2 * model.within.beside[j], own, own + count, noise);
      }
    });
    terms.own.segment(first, count) = length / 2 - (sum_length + plain_length) / 4;
    terms.weighted_length.segment(first, count) = length - noise;
    terms.total_length.segment(first, count) = length;
    terms.plain_length.segment(first, count) = plain_length;
    crossing.block(first, 0, count, size) = MatrixOf<T>((by_within - by_sum) * T{0.5}).transpose();
  }
  terms.cross = trial_products(crossing, padded, trials);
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

PairScorer::PairScorer(const UnshrunkFit& fit, const Matrix& rows)
    : sizes_(fit),
      unseen_(static_cast<double>(fit.unseen)),
      unseen_within_(fit.unseen_within),
      rows_(rows.rowwise() - fit.mean.transpose()) {
  const Tridiagonalization reduction(fit.within);
  within_ = reduction.bands();
  // The reduction's rounding must not leave W indefinite.
  within_.diagonal.array() += kNullAxis * within_.diagonal.maxCoeff();
  if (Matrix axes = fit.axes; axes.size() > 0) {
    reduction.rotate(axes);
    rows_ = multiply(rows_, axes);
  } else {
    reduction.rotate(rows_);
  }
  mean_squares_ = Vector::Zero(rows_.cols());
  for (Index i = 0; i < rows_.rows(); ++i) mean_squares_ += rows_.row(i).cwiseAbs2();
  mean_squares_ /= static_cast<double>(rows_.rows());
  Matrix loadings = fit.loadings;
  reduction.rotate(loadings);
  // Woodbury's identity multiplies by L twice, and the dense form by one square matrix.
  loadings_ = 2 * loadings.rows() >= loadings.cols() ? gram(loadings) : Matrix(loadings.transpose());
}

PairTerms PairScorer::terms(const Choices& choices, std::span<const Trial> trials,
                            double between_weight) const {
  // A score is a difference of terms as large as those of x'W^-1 x, each good to a few times 1e-7.
  constexpr double kLargestRoundedTerm = 3e4;
  const ShrinkageWeights shrinkage(sizes_, choices);
  // Of W + `multiple` B, without L'L.
  const auto variance = [&](double unshrunk, double multiple) {
    return shrinkage.within(unshrunk) + multiple * between_weight * shrinkage.between(unshrunk);
  };
  const auto bands = [&](double multiple) {
    return Tridiagonal{within_.diagonal.unaryExpr([&](double entry) { return variance(entry, multiple); }),
                       (shrinkage.kept + multiple * between_weight * shrinkage.of_within) * within_.beside};
  };
  const auto inverse = [&](double multiple) {
    return InverseCovariance(bands(multiple), loadings_, multiple * between_weight * shrinkage.of_loadings);
  };
  const ShrunkModel model{bands(0), BandFactor(bands(0)), inverse(1), inverse(2)};

  const double unseen_total = variance(unseen_within_, 1) / variance(unseen_within_, 0);
  const double unseen_sum = variance(unseen_within_, 2) / variance(unseen_within_, 0);
  PairTerms terms{
      .constant = model.total.log_volume() - (model.of_sum.log_volume() + model.of_within.log_volume()) / 2 +
                  unseen_ * (std::log(unseen_total) - std::log(unseen_sum) / 2),
      // The trace of T^-1 B.
      .expected_weighted =
          sizes_.directions - trace_of_product(model.total.bands(), model.within) - unseen_ / unseen_total,
      .directions = sizes_.directions};
  const Vector precisions = model.of_within.inverse_bands().diagonal;
  const double largest = std::sqrt(std::numeric_limits<float>::max());
  if (precisions.maxCoeff() < largest && mean_squares_.dot(precisions) < kLargestRoundedTerm) {
    set_row_terms<float>(model, rows_, trials, terms);
  } else {
    set_row_terms<double>(model, rows_, trials, terms);
  }
  return terms;
}

}  // namespace lingauss
