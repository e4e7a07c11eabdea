#include "linalg/decompositions.h"

#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "base/checks.h"
#include "base/simd.h"
#include "linalg/blas.h"
#include "linalg/products.h"
#include "linalg/tridiagonal.h"

namespace lingauss {
namespace {

void solve_triangular(const Matrix& lower, View<double>& b, const char* transposed) {
  if (b.size() == 0) return;
  // Fortran sees L' and b', so it solves from the right with an upper triangle.
  const int m = static_cast<int>(b.cols());
  const int n = static_cast<int>(b.rows());
  const int ldb = static_cast<int>(std::max(b.outerStride(), b.cols()));
  const double one = 1;
  SerialBlas()->dtrsm("R", "U", transposed, "N", &m, &n, &one, lower.data(), &n, b.data(), &ldb);
}

[[noreturn]] void refuse_singular() {
  throw SingularCovariance("a covariance matrix is singular, or its values overflow");
}

/// Gauss-Jordan elimination, which on a small matrix takes less time than LAPACK needs to start.
double invert_by_sweeping(View<double>& symmetric) {
  mirror_lower(symmetric);
  return with_simd([&]<int Bytes>() {
    const Index size = symmetric.rows();
    double log_volume = 0;
    for (Index k = 0; k < size; ++k) {
      double* __restrict pivot_row = &symmetric(k, 0);
      log_volume += std::log(pivot_row[k]);
      const double inverse = 1 / pivot_row[k];
      pivot_row[k] = 1;
      for (Index j = 0; j < size; ++j) pivot_row[j] *= inverse;
      for (Index i = 0; i < size; ++i) {
        if (i == k) continue;
        double* __restrict row = &symmetric(i, 0);
        const double factor = std::exchange(row[k], 0);
        for (Index j = 0; j < size; ++j) row[j] -= factor * pivot_row[j];
      }
    }
    return log_volume;
  });
}

/// With `width` columns in the basis, at least as many as `a` has.
Qr householder_qr(const Matrix& a, Index width) {
  const int m = static_cast<int>(a.rows());
  const int n = static_cast<int>(a.cols());
  const int wanted = static_cast<int>(width);
  if (m < n) throw std::logic_error("a QR factorisation needs at least as many rows as columns");
  Qr result{Matrix(m, wanted), Matrix::Zero(n, n)};
  if (wanted == 0) return result;
  Matrix by_columns(wanted, m);
  by_columns.topRows(n) = a.transpose();
  const int lwork = 64 * wanted;
  Vector reflectors(wanted);
  Vector work(lwork);
  int info = 0;
  const SerialBlas routines;
  routines->dgeqrf(&m, &n, by_columns.data(), &m, reflectors.data(), work.data(), &lwork, &info);
  for (Index j = 0; j < n; ++j) result.upper.col(j).head(j + 1) = by_columns.row(j).head(j + 1);
  routines->dorgqr(&m, &wanted, &n, by_columns.data(), &m, reflectors.data(), work.data(), &lwork, &info);
  result.basis = by_columns.transpose();
  return result;
}

/// Whether `Tridiagonalization` beats LAPACK's own reduction. It goes over the matrix once for each row,
/// which is quick for as long as that stays in a cache.
bool suits_own_reduction(Index size) {
  constexpr Index kLeast = 32;
  constexpr Index kMost = 1024;
  return size >= kLeast && size <= kMost && simd_level() != SimdLevel::portable;
}

}  // namespace

Spectrum symmetric_eigen(Matrix symmetric) {
  const Index size = symmetric.rows();
  if (size == 0) return {};
  const Index work_size = 1 + 70 * size + 2 * size * size;  // LAPACK's least, and room for its blocked steps.
  if (work_size > std::numeric_limits<int>::max()) {
    fail("an eigenproblem of size ", size, " is past what LAPACK can index. Reduce the columns first");
  }
  require_memory(8.0 * static_cast<double>(work_size), text("an eigenproblem of size ", size),
                 "Reduce the columns first");
  const int n = static_cast<int>(size);
  const int lwork = static_cast<int>(work_size);
  const int liwork = 3 + 5 * n;
  Vector values(size);
  int info = 0;
  {
    Vector work(work_size);
    std::vector<int> iwork(liwork);
    if (suits_own_reduction(size)) {
      const Tridiagonalization reduction(symmetric);
      Vector beside = reduction.bands().beside;
      values = reduction.bands().diagonal;
      if (values.allFinite() && beside.allFinite()) {
        SerialBlas()->dstedc("I", &n, values.data(), beside.data(), symmetric.data(), &n, work.data(), &lwork,
                             iwork.data(), &liwork, &info);
        reduction.rotate_back(symmetric);
      } else {
        info = 1;
      }
    } else {
      SerialBlas()->dsyevd("V", "U", &n, symmetric.data(), &n, values.data(), work.data(), &lwork,
                           iwork.data(), &liwork, &info);
    }
  }
  if (info != 0 || !values.allFinite()) fail("the values are too large: their squares overflow");
  return {values.reverse(), symmetric.colwise().reverse().transpose()};
}

Spectrum symmetric_eigen(Matrix symmetric, Index count) {
  const int n = static_cast<int>(symmetric.rows());
  if (count == 0 || 8 * count > n) {
    const Spectrum all = symmetric_eigen(std::move(symmetric));
    return {all.values.head(count), all.vectors.leftCols(count)};
  }
  const int first = n - static_cast<int>(count) + 1;
  const int lwork = 70 * n;
  const int liwork = 10 * n;
  const double unused = 0;
  Vector values(n);
  Matrix vectors(count, n);
  Vector work(lwork);
  std::vector<int> support(2 * n);
  std::vector<int> iwork(liwork);
  int found = 0;
  int info = 0;
  SerialBlas()->dsyevr("V", "I", "U", &n, symmetric.data(), &n, &unused, &unused, &first, &n, &unused, &found,
                       values.data(), vectors.data(), &n, support.data(), work.data(), &lwork, iwork.data(),
                       &liwork, &info);
  if (info != 0 || found != count)
    fail("an eigenproblem of size ", n, " failed: its values may be too large");
  return {values.head(count).reverse(), vectors.colwise().reverse().transpose()};
}

Vector symmetric_eigenvalues(Matrix symmetric) {
  if (symmetric.size() == 0) return {};
  const int n = static_cast<int>(symmetric.rows());
  const int lwork = 1 + 70 * n;
  const int liwork = 1;
  Vector values(n);
  Vector work(lwork);
  int iwork = 0;
  int info = 0;
  SerialBlas()->dsyevd("N", "U", &n, symmetric.data(), &n, values.data(), work.data(), &lwork, &iwork,
                       &liwork, &info);
  if (info != 0 || !values.allFinite()) fail("the values are too large: their squares overflow");
  return values.reverse();
}

bool try_cholesky(View<double> symmetric) {
  if (symmetric.size() == 0) return true;
  const int n = static_cast<int>(symmetric.rows());
  const int lda = static_cast<int>(std::max(symmetric.outerStride(), symmetric.cols()));
  int info = 0;
  SerialBlas()->dpotrf("U", &n, symmetric.data(), &lda, &info);
  for (Index i = 0; i < n; ++i) symmetric.row(i).tail(n - 1 - i).setZero();
  return info == 0 && symmetric.diagonal().allFinite();
}

Matrix cholesky(Matrix symmetric) {
  if (!try_cholesky(symmetric)) refuse_singular();
  return symmetric;
}

double log_determinant(const Matrix& lower) {
  double sum = 0;
  for (Index i = 0; i < lower.rows(); ++i) sum += std::log(lower(i, i));
  return 2 * sum;
}

double invert_positive_definite(View<double> symmetric) {
  constexpr Index kLargestSwept = 24;
  if (symmetric.rows() <= kLargestSwept) {
    const double log_volume = invert_by_sweeping(symmetric);
    if (!std::isfinite(log_volume)) refuse_singular();
    return log_volume;
  }
  if (!try_cholesky(symmetric)) refuse_singular();
  const double log_volume = 2 * symmetric.diagonal().array().log().sum();
  const int n = static_cast<int>(symmetric.rows());
  const int lda = static_cast<int>(std::max(symmetric.outerStride(), symmetric.cols()));
  int info = 0;
  SerialBlas()->dpotri("U", &n, symmetric.data(), &lda, &info);
  mirror_lower(symmetric);
  return log_volume;
}

void solve_lower(const Matrix& lower, View<double> b) { solve_triangular(lower, b, "N"); }

void solve_lower_transposed(const Matrix& lower, View<double> b) { solve_triangular(lower, b, "T"); }

void solve_cholesky(const Matrix& lower, View<double> b) {
  solve_triangular(lower, b, "N");
  solve_triangular(lower, b, "T");
}

Qr thin_qr(const Matrix& a) { return householder_qr(a, a.cols()); }

Matrix orthogonal_complement(const Matrix& columns) {
  return householder_qr(columns, columns.rows()).basis.rightCols(columns.rows() - columns.cols());
}

Vector canonical_signs(const Matrix& columns) {
  constexpr double kTie = 1 + 1e-6;
  Vector largest = Vector::Zero(columns.cols());
  for (Index i = 0; i < columns.rows(); ++i) {
    for (Index j = 0; j < columns.cols(); ++j) {
      if (std::abs(columns(i, j)) > kTie * std::abs(largest[j])) largest[j] = columns(i, j);
    }
  }
  return largest.unaryExpr([](double entry) { return entry < 0 ? -1.0 : 1.0; });
}

}  // namespace lingauss
