#pragma once

#include "base/parallel.h"
#include "lingauss/matrix.h"

// Matrix products through BLAS. Eigen's own are a third as fast and slow to compile, so the library uses
// Eigen for storage and element-wise work alone.

namespace lingauss {

/// A factor of a product: a matrix, vector, block or transpose of one, read where it lies.
template <class T>
struct Operand {
  template <class Derived>
    requires std::is_same_v<typename Derived::Scalar, T> && (Derived::InnerStrideAtCompileTime == 1)
  Operand(const Eigen::MatrixBase<Derived>& matrix)
      : data(matrix.derived().data()),
        rows(matrix.rows()),
        cols(matrix.cols()),
        stride(matrix.derived().outerStride()),
        by_columns(!Derived::IsRowMajor) {}

  [[nodiscard]] Operand transpose() const {
    Operand result = *this;
    std::swap(result.rows, result.cols);
    result.by_columns = !by_columns;
    return result;
  }

  [[nodiscard]] Operand middle_rows(Index first, Index count) const {
    Operand result = *this;
    result.data += by_columns ? first : first * stride;
    result.rows = count;
    return result;
  }

  [[nodiscard]] Operand middle_cols(Index first, Index count) const {
    return transpose().middle_rows(first, count).transpose();
  }

  const T* data;
  Index rows;
  Index cols;
  Index stride;
  bool by_columns;
};

/// c = alpha a b + beta c. With beta = 0, c is not read.
void gemm(double alpha, Operand<double> a, Operand<double> b, double beta, View<double> c,
          const Execution& execution = kSerial);
void gemm(float alpha, Operand<float> a, Operand<float> b, float beta, View<float> c,
          const Execution& execution = kSerial);

Matrix multiply(Operand<double> a, Operand<double> b, const Execution& execution = kSerial);
MatrixOf<float> multiply(Operand<float> a, Operand<float> b, const Execution& execution = kSerial);

/// a x
Vector multiply_vector(Operand<double> a, const Vector& x);

/// Adds weight a'a to the lower triangle of `sum`, at half the cost of a product. The upper triangle is
/// left undefined until `mirror_lower`.
void add_gram(Operand<double> a, View<double> sum, double weight = 1, const Execution& execution = kSerial);
void mirror_lower(View<double> matrix);

/// a'a, both triangles.
Matrix gram(Operand<double> a, const Execution& execution = kSerial);

}  // namespace lingauss
