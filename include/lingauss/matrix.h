#pragma once

#include <Eigen/Core>
#include <cstdint>
#include <type_traits>

namespace lingauss {

using Index = Eigen::Index;

/// Matrices are row-major throughout: a row is a sample.
template <class T>
using MatrixOf = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Matrix = MatrixOf<double>;
using Vector = Eigen::VectorXd;

/// A matrix, or a block of one, that a function writes to.
template <class T>
using View = Eigen::Ref<MatrixOf<T>>;

enum class Precision : std::uint8_t { float32, float64 };

/// A read-only view of samples in float32 or float64. It owns nothing. NaN is a missing value.
class Rows {
 public:
  Rows() = default;

  /// `stride` is the distance between rows, in values.
  template <class T>
    requires std::is_same_v<T, float> || std::is_same_v<T, double>
  Rows(const T* data, Index rows, Index columns, Index stride)
      : data_(data),
        rows_(rows),
        columns_(columns),
        stride_(stride),
        precision_(std::is_same_v<T, float> ? Precision::float32 : Precision::float64) {}

  /// Any row-major Eigen matrix, map or block.
  template <class Derived>
    requires(Derived::IsRowMajor == 1 && Derived::InnerStrideAtCompileTime == 1)
  Rows(const Eigen::MatrixBase<Derived>& matrix)
      : Rows(matrix.derived().data(), matrix.rows(), matrix.cols(), matrix.derived().outerStride()) {}

  [[nodiscard]] Index rows() const { return rows_; }
  [[nodiscard]] Index cols() const { return columns_; }
  [[nodiscard]] Index stride() const { return stride_; }
  [[nodiscard]] Precision precision() const { return precision_; }

  /// Calls `function` with a `const float*` or a `const double*` to row `i`.
  template <class Function>
  decltype(auto) visit_row(Index i, Function&& function) const {
    if (precision_ == Precision::float32) return function(static_cast<const float*>(data_) + i * stride_);
    return function(static_cast<const double*>(data_) + i * stride_);
  }

  [[nodiscard]] Rows slice(Index first, Index count) const {
    return visit_row(first, [&](const auto* row) { return Rows(row, count, columns_, stride_); });
  }

  /// Copies row `i` to `out`, which holds `cols()` values.
  template <class T>
  void copy_row(Index i, T* out) const {
    visit_row(i, [&](const auto* row) {
      for (Index j = 0; j < columns_; ++j) out[j] = static_cast<T>(row[j]);
    });
  }

  [[nodiscard]] Matrix to_matrix() const {
    Matrix copy(rows_, columns_);
    for (Index i = 0; i < rows_; ++i) copy_row(i, copy.data() + i * columns_);
    return copy;
  }

 private:
  const void* data_ = nullptr;
  Index rows_ = 0;
  Index columns_ = 0;
  Index stride_ = 0;
  Precision precision_ = Precision::float64;
};

}  // namespace lingauss
