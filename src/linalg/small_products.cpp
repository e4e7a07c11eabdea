#include "linalg/small_products.h"

#include <cmath>
#include <limits>
#include <utility>

#include "base/simd.h"
#include "linalg/decompositions.h"
#include "linalg/products.h"

namespace lingauss {
namespace {

/// I - A A' comes out of a subtraction, and may be far smaller than 1. This much more on its diagonal
/// outweighs the rounding, so that it stays positive definite.
constexpr double kDowndateRounding = 32 * std::numeric_limits<double>::epsilon();

constexpr int kCacheLine = 64;
/// Doubles in the widest vector.
constexpr Index kWidestLanes = 8;

template <int Bytes, Index Count, class T>
[[gnu::always_inline]] inline void dot_some_rows(const T* rows, Index stride, const T* x, Index width,
                                                 T* out) {
  using V = Lanes<T, Bytes>;
  constexpr Index kLanes = Bytes / sizeof(T);
  // Two sums for each row hide the latency of a multiply-add.
  V even[Count] = {};
  V odd[Count] = {};
  const auto add = [&](V* totals, Index j) {
    V factor, row;
    load_lanes(factor, x + j);
#pragma GCC unroll 4
    for (Index i = 0; i < Count; ++i) {
      load_lanes(row, rows + i * stride + j);
      totals[i] += row * factor;
    }
  };
  Index j = 0;
  for (; j + 2 * kLanes <= width; j += 2 * kLanes) {
    add(even, j);
    add(odd, j + kLanes);
  }
  if (j + kLanes <= width) {
    add(even, j);
    j += kLanes;
  }
#pragma GCC unroll 4
  for (Index i = 0; i < Count; ++i) {
    even[i] += odd[i];
    T total = sum_lanes<T, Bytes>(even[i]);
    for (Index rest = j; rest < width; ++rest) total += rows[i * stride + rest] * x[rest];
    out[i] = total;
  }
}

template <int Bytes, class T>
[[gnu::always_inline]] inline void dot_all_rows(const T* rows, Index count, Index stride, const T* x,
                                                Index width, T* out) {
  Index i = 0;
  for (; i + 4 <= count; i += 4) dot_some_rows<Bytes, 4>(rows + i * stride, stride, x, width, out + i);
  for (; i < count; ++i) dot_some_rows<Bytes, 1>(rows + i * stride, stride, x, width, out + i);
}

/// Meanwhile it asks for the rows of `next`, a line at a time, so that the reads overlap the arithmetic.
template <int Bytes, bool Prefetches, class T>
[[gnu::always_inline]] inline T square_of_sum(const WeightedPair<T>& pair, const WeightedPair<T>& next,
                                              Index size) {
  using V = Lanes<T, Bytes>;
  constexpr Index kLanes = Bytes / sizeof(T);
  const auto add = [weights = pair.weights, a = pair.a, b = pair.b](V& total, Index j) {
    V weight, x, y;
    load_lanes(weight, weights + j);
    load_lanes(x, a + j);
    load_lanes(y, b + j);
    x += y;
    total += weight * x * x;
  };
  const auto ask = [a = next.a, b = next.b](Index j) {
    if (Prefetches) {
      __builtin_prefetch(a + j);
      __builtin_prefetch(b + j);
      asm volatile("");  // GCC deletes a function that only prefetches.
    }
  };
  V even{}, odd{};
  Index j = 0;
  for (; j + 2 * kLanes <= size; j += 2 * kLanes) {
    ask(j);
    if constexpr (Bytes == kCacheLine) ask(j + kLanes);
    add(even, j);
    add(odd, j + kLanes);
  }
  if (size > 0) {
    ask(std::min(j, size - 1));
    ask(size - 1);
  }
  if (j + kLanes <= size) {
    add(even, j);
    j += kLanes;
  }
  if (j < size && size >= kLanes) {
    // The last whole vector, less the lanes that are counted already.
    V last{}, places;
    add(last, size - kLanes);
    for (Index i = 0; i < kLanes; ++i) places[i] = static_cast<T>(i);
    odd += places >= static_cast<T>(j + kLanes - size) ? last : V{};
    j = size;
  }
  even += odd;
  T total = sum_lanes<T, Bytes>(even);
  for (; j < size; ++j) total += pair.weights[j] * (pair.a[j] + pair.b[j]) * (pair.a[j] + pair.b[j]);
  return total;
}

}  // namespace

template <class T>
T weighted_square_of_sum(const T* weights, const T* a, const T* b, Index size) {
  const WeightedPair<T> pair{weights, a, b};
  return with_simd([&pair, size]<int Bytes>() { return square_of_sum<Bytes, false>(pair, pair, size); });
}

template <class T>
void weighted_squares_of_sums(std::span<const WeightedPair<T>> pairs, Index size, T* out) {
  with_simd([=]<int Bytes>() {
    // A read from main memory takes about as long as the arithmetic on this many pairs.
    constexpr Index kAhead = 4;
    const Index count = std::ssize(pairs);
    for (Index i = 0; i < count; ++i)
      out[i] = square_of_sum<Bytes, true>(pairs[i], pairs[std::min(i + kAhead, count - 1)], size);
  });
}

template <class T>
T squared_length(const T* x, Index size) {
  return with_simd([=]<int Bytes>() {
    T result = 0;
    dot_some_rows<Bytes, 1>(x, 0, x, size, &result);
    return result;
  });
}

template <class T>
void dot_rows(const MatrixOf<T>& rows, const T* x, T* out) {
  with_simd(
      [&]<int Bytes>() { dot_all_rows<Bytes>(rows.data(), rows.rows(), rows.cols(), x, rows.cols(), out); });
}

template <class T>
void add_weighted_rows(const MatrixOf<T>& rows, const T* weights, T* out) {
  with_simd([first = rows.data(), count = rows.rows(), width = rows.cols(), weights, out]<int Bytes>() {
    Index i = 0;
    // Four rows at once spare three loads and stores of the result.
    for (; i + 4 <= count; i += 4) {
      const T* row = first + i * width;
      const T w0 = weights[i], w1 = weights[i + 1], w2 = weights[i + 2], w3 = weights[i + 3];
      for (Index j = 0; j < width; ++j)
        out[j] =
            out[j] + w0 * row[j] + w1 * row[width + j] + w2 * row[2 * width + j] + w3 * row[3 * width + j];
    }
    for (; i < count; ++i) {
      const T weight = weights[i];
      for (Index j = 0; j < width; ++j) out[j] += weight * first[i * width + j];
    }
  });
}

template float weighted_square_of_sum(const float*, const float*, const float*, Index);
template double weighted_square_of_sum(const double*, const double*, const double*, Index);
template void weighted_squares_of_sums(std::span<const WeightedPair<float>>, Index, float*);
template void weighted_squares_of_sums(std::span<const WeightedPair<double>>, Index, double*);
template float squared_length(const float*, Index);
template double squared_length(const double*, Index);
template void dot_rows(const MatrixOf<float>&, const float*, float*);
template void dot_rows(const Matrix&, const double*, double*);
template void add_weighted_rows(const MatrixOf<float>&, const float*, float*);
template void add_weighted_rows(const Matrix&, const double*, double*);

View<double> UnitDowndate::start(Index rows, Index width) {
  rows_ = rows;
  width_ = width;
  stride_ = tile_count(width + rows, kWidestLanes) * kWidestLanes;
  if (cells_.size() < (rows + 1) * stride_) cells_.resize((rows + 1) * stride_);
  if (diagonal_.size() <= rows) {
    diagonal_.resize(rows + 1);
    products_.resize(rows + 1);
  }
  table().rightCols(stride_ - width).setZero();
  return table().leftCols(width);
}

double UnitDowndate::factor() {
  // From here BLAS's blocking repays its calls.
  constexpr Index kLeastBlasRows = 96;
  double result = 0;
  return rows_ >= kLeastBlasRows && factor_by_blas(result) ? result : factor_by_columns();
}

// By Woodbury's identity, b'(I - A'A)^-1 b = b'b + |L^-1 A b|^2.
bool UnitDowndate::factor_by_blas(double& result) {
  const auto a = table().topLeftCorner(rows_, width_);
  const auto b = table().bottomLeftCorner(1, width_);
  Matrix lower = (1 + kDowndateRounding) * Matrix::Identity(rows_, rows_);
  add_gram(a.transpose(), lower, -1);
  if (!try_cholesky(lower)) return false;
  Matrix whitened = multiply(a, b.transpose());
  solve_lower(lower, whitened);
  log_volume_ = log_determinant(lower);
  result = b.squaredNorm() + whitened.squaredNorm() - log_volume_;
  diagonal_.head(rows_) = lower.diagonal();
  table().block(0, width_, rows_, rows_) = lower;
  return true;
}

// L_ij L_jj = -(A_i.A_j + L_i.L_j), which is one inner product of two rows of the table. As the last row, b
// gains -L^-1 A b in the same way.
double UnitDowndate::factor_by_columns() {
  return with_simd([this]<int Bytes>() {
    constexpr Index kLanes = Bytes / sizeof(double);
    constexpr double kNearUnderflow = 1e-200;
    log_volume_ = 0;
    double volume = 1;
    double* products = products_.data();
    for (Index j = 0;; ++j) {
      double* row = cells_.data() + j * stride_;
      dot_all_rows<Bytes>(row, rows_ + 1 - j, stride_, row, tile_count(width_ + j, kLanes) * kLanes,
                          products);
      if (j == rows_) {
        log_volume_ += std::log(volume);
        return products[0] - log_volume_;
      }
      const double pivot = std::max(1 + kDowndateRounding - products[0], kDowndateRounding);
      diagonal_[j] = std::sqrt(pivot);
      const double scale = -1 / diagonal_[j];
      for (Index i = 1; j + i <= rows_; ++i) row[i * stride_ + width_ + j] = scale * products[i];
      volume *= pivot;
      if (volume < kNearUnderflow) log_volume_ += std::log(std::exchange(volume, 1));
    }
  });
}

Matrix UnitDowndate::lower() const {
  Matrix lower = Eigen::Map<const Matrix>(cells_.data(), rows_ + 1, stride_).block(0, width_, rows_, rows_);
  lower.diagonal() = diagonal_.head(rows_);
  return lower;
}

// Cholesky's method, each time with the largest diagonal entry that is left as the pivot.
Matrix semidefinite_root(const Matrix& symmetric) {
  const Index size = symmetric.rows();
  Matrix root(size, size);
  Vector left = symmetric.diagonal();
  const double rounding =
      static_cast<double>(size) * std::numeric_limits<double>::epsilon() * left.maxCoeff();
  Index rank = 0;
  for (Index pivot = 0; rank < size && left.maxCoeff(&pivot) > rounding; ++rank) {
    const Vector explained = multiply_vector(root.topRows(rank).transpose(), root.col(pivot).head(rank));
    root.row(rank) = (symmetric.row(pivot) - explained.transpose()) / std::sqrt(left[pivot]);
    left -= root.row(rank).cwiseAbs2().transpose();
    left[pivot] = 0;
  }
  return root.topRows(rank);
}

}  // namespace lingauss
