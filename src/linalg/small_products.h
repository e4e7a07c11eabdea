#pragma once

#include <span>

#include "lingauss/matrix.h"

// Products and factorisations so small that a call to BLAS would take longer than their work. A result
// depends on its own operands alone, so equal rows give equal bits wherever they lie.

namespace lingauss {

/// sum weights (a + b)^2
template <class T>
T weighted_square_of_sum(const T* weights, const T* a, const T* b, Index size);

template <class T>
struct WeightedPair {
  const T* weights;
  const T* a;
  const T* b;
};

/// The same for each of many pairs, whose rows may lie anywhere in memory.
template <class T>
void weighted_squares_of_sums(std::span<const WeightedPair<T>> pairs, Index size, T* out);

/// x.x
template <class T>
T squared_length(const T* x, Index size);

/// out = rows x
template <class T>
void dot_rows(const MatrixOf<T>& rows, const T* x, T* out);

/// out += rows' weights
template <class T>
void add_weighted_rows(const MatrixOf<T>& rows, const T* weights, T* out);

/// The Cholesky factor L of M = I - A A', for an A whose singular values are under 1. Its memory serves
/// again, so that many small factorisations allocate nothing.
class UnitDowndate {
 public:
  /// Room for A, with a vector b as its last row, to be filled before `factor`.
  View<double> start(Index rows, Index width);

  /// Returns b'(I - A'A)^-1 b - log|M|.
  double factor();

  [[nodiscard]] Matrix lower() const;
  /// log|M|
  [[nodiscard]] double log_volume() const { return log_volume_; }

 private:
  Eigen::Map<Matrix> table() { return {cells_.data(), rows_ + 1, stride_}; }
  /// False if rounding has made M indefinite.
  bool factor_by_blas(double& result);
  double factor_by_columns();

  Index rows_ = 0;
  Index width_ = 0;
  Index stride_ = 0;
  double log_volume_ = 0;
  /// Each row of A, then that row of L without its diagonal, then zeros up to a whole vector.
  Vector cells_;
  Vector diagonal_;
  Vector products_;
};

/// Rows U with U'U equal to a positive semidefinite matrix, and no more of them than its rank.
Matrix semidefinite_root(const Matrix& symmetric);

}  // namespace lingauss
