#include "linalg/products.h"

#include <cmath>
#include <vector>

#include "linalg/blas.h"
#include "linalg/gram_kernel.h"

namespace lingauss {
namespace {

// Multiply-adds in a task: enough to repay a thread's start, few enough that cancelling is prompt.
constexpr double kLeastTaskWork = 4e6;
constexpr double kMostTaskWork = 5e9;

int leading_dimension(Index stride, Index inner) {
  return static_cast<int>(std::max({stride, inner, Index{1}}));
}

template <class T>
int leading_dimension(const Operand<T>& a) {
  return leading_dimension(a.stride, a.by_columns ? a.rows : a.cols);
}

template <class T>
void serial_gemm(T alpha, Operand<T> a, Operand<T> b, T beta, T* c, Index c_stride) {
  // Fortran sees each row-major matrix transposed, so it computes c' = b' a'.
  const int m = static_cast<int>(b.cols);
  const int n = static_cast<int>(a.rows);
  const int k = static_cast<int>(a.cols);
  const int lda = leading_dimension(a);
  const int ldb = leading_dimension(b);
  const int ldc = leading_dimension(c_stride, m);
  const SerialBlas routines;
  Blas::Gemm<T>* routine = nullptr;
  if constexpr (std::is_same_v<T, float>) {
    routine = routines->sgemm;
  } else {
    routine = routines->dgemm;
  }
  routine(b.by_columns ? "T" : "N", a.by_columns ? "T" : "N", &m, &n, &k, &alpha, b.data, &ldb, a.data, &lda,
          &beta, c, &ldc);
}

void serial_syrk(Operand<double> a, double weight, double* sum, Index sum_stride) {
  if (suits_gram_panels(a)) {
    add_gram_by_panels(a, weight, sum, sum_stride);
    return;
  }
  const int n = static_cast<int>(a.cols);
  const int k = static_cast<int>(a.rows);
  const int lda = leading_dimension(a);
  const int ldc = leading_dimension(sum_stride, n);
  const double one = 1;
  SerialBlas()->dsyrk("U", a.by_columns ? "T" : "N", &n, &k, &weight, a.data, &lda, &one, sum, &ldc);
}

/// A multiple of the number of workers, so that they finish together.
Index task_count(const Execution& execution, double work) {
  const Index workers = worker_count(execution, static_cast<Index>(work / kLeastTaskWork));
  return workers * (1 + static_cast<Index>(work / (kMostTaskWork * static_cast<double>(workers))));
}

Index aligned_tile(Index items, Index tasks) {
  constexpr Index kAlignment = 16;
  return tile_count(tile_count(items, tasks), kAlignment) * kAlignment;
}

template <class T>
void tiled_gemm(T alpha, Operand<T> a, Operand<T> b, T beta, View<T>& c, const Execution& execution) {
  if (a.cols != b.rows || c.rows() != a.rows || c.cols() != b.cols) {
    throw std::logic_error("the shapes of a matrix product do not fit");
  }
  if (c.size() == 0) return;
  const Index stride = c.outerStride();
  const Index tasks = task_count(execution, static_cast<double>(c.size()) * static_cast<double>(a.cols));
  if (tasks == 1) {
    serial_gemm(alpha, a, b, beta, c.data(), stride);
  } else if (c.rows() >= c.cols()) {
    for_each_tile(execution, c.rows(), aligned_tile(c.rows(), tasks), [&](Index first, Index count, int) {
      serial_gemm(alpha, a.middle_rows(first, count), b, beta, c.data() + first * stride, stride);
    });
  } else {
    for_each_tile(execution, c.cols(), aligned_tile(c.cols(), tasks), [&](Index first, Index count, int) {
      serial_gemm(alpha, a, b.middle_cols(first, count), beta, c.data() + first, stride);
    });
  }
}

template <class T>
MatrixOf<T> new_product(Operand<T> a, Operand<T> b, const Execution& execution) {
  MatrixOf<T> product(a.rows, b.cols);
  gemm(T{1}, a, b, T{0}, product, execution);
  return product;
}

}  // namespace

void gemm(double alpha, Operand<double> a, Operand<double> b, double beta, View<double> c,
          const Execution& execution) {
  tiled_gemm(alpha, a, b, beta, c, execution);
}

void gemm(float alpha, Operand<float> a, Operand<float> b, float beta, View<float> c,
          const Execution& execution) {
  tiled_gemm(alpha, a, b, beta, c, execution);
}

Matrix multiply(Operand<double> a, Operand<double> b, const Execution& execution) {
  return new_product(a, b, execution);
}

MatrixOf<float> multiply(Operand<float> a, Operand<float> b, const Execution& execution) {
  return new_product(a, b, execution);
}

Vector multiply_vector(Operand<double> a, const Vector& x) {
  Vector product(a.rows);
  gemm(1.0, x.transpose(), a.transpose(), 0.0, Eigen::Map<Matrix>(product.data(), 1, a.rows));
  return product;
}

void add_gram(Operand<double> a, View<double> sum, double weight, const Execution& execution) {
  const Index size = a.cols;
  if (sum.rows() != size || sum.cols() != size) throw std::logic_error("a Gram matrix has the wrong shape");
  if (size == 0 || a.rows == 0) return;
  const Index stride = sum.outerStride();
  const Index tasks =
      task_count(execution, static_cast<double>(sum.size()) * static_cast<double>(a.rows) / 2);
  if (tasks == 1) {
    serial_syrk(a, weight, sum.data(), stride);
    return;
  }
  // Bands of the triangle with equal areas.
  const auto edge = [&](Index task) {
    const double share = std::sqrt(static_cast<double>(task) / static_cast<double>(tasks));
    return task == tasks ? size : static_cast<Index>(share * static_cast<double>(size)) / 8 * 8;
  };
  parallel_for(execution, tasks, [&](Index task, int) {
    const Index first = edge(task);
    const Operand<double> band = a.middle_cols(first, edge(task + 1) - first);
    double* rows = sum.data() + first * stride;
    serial_gemm(weight, band.transpose(), a.middle_cols(0, first), 1.0, rows, stride);
    serial_syrk(band, weight, rows + first, stride);
  });
}

void mirror_lower(View<double> matrix) {
  constexpr Index kBand = 32;  // Keeps the strided side of the copy in cache.
  for (Index first = 0; first < matrix.rows(); first += kBand) {
    const Index end = std::min(first + kBand, matrix.rows());
    for (Index j = 0; j < end; ++j) {
      for (Index i = std::max(first, j + 1); i < end; ++i) matrix(j, i) = matrix(i, j);
    }
  }
}

Matrix gram(Operand<double> a, const Execution& execution) {
  Matrix sum = Matrix::Zero(a.cols, a.cols);
  add_gram(a, sum, 1, execution);
  mirror_lower(sum);
  return sum;
}

}  // namespace lingauss
