#pragma once

#include "lingauss/error.h"
#include "lingauss/matrix.h"

// Factorisations through LAPACK. Of a symmetric matrix, only the lower triangle is read.

namespace lingauss {

/// The rows give a covariance that cannot be inverted. Unlike other bad input, this may hold for one
/// candidate model and not for the next.
class SingularCovariance : public InvalidInput {
 public:
  using InvalidInput::InvalidInput;
};

/// Eigenvalues in descending order, and the eigenvector of each as a column.
struct Spectrum {
  Vector values;
  Matrix vectors;
};

Spectrum symmetric_eigen(Matrix symmetric);

/// The `count` largest alone.
Spectrum symmetric_eigen(Matrix symmetric, Index count);

/// The values alone, which take far less time and memory.
Vector symmetric_eigenvalues(Matrix symmetric);

/// Replaces a symmetric matrix by the lower triangular L with L L' equal to it. False if it is not
/// positive definite.
[[nodiscard]] bool try_cholesky(View<double> symmetric);

/// The same for a matrix that is positive definite by construction. Throws `SingularCovariance` otherwise.
Matrix cholesky(Matrix symmetric);

/// log |L L'|
double log_determinant(const Matrix& lower);

/// Replaces a positive definite matrix by its inverse, both triangles, and returns the log-determinant that
/// it had. Throws `SingularCovariance`.
double invert_positive_definite(View<double> symmetric);

// Each solves in place.
void solve_lower(const Matrix& lower, View<double> b);             // b = L^-1 b
void solve_lower_transposed(const Matrix& lower, View<double> b);  // b = L'^-1 b
void solve_cholesky(const Matrix& lower, View<double> b);          // b = (L L')^-1 b

/// a = basis * upper, for a matrix with at least as many rows as columns.
struct Qr {
  Matrix basis;
  Matrix upper;
};

Qr thin_qr(const Matrix& a);

/// Orthonormal columns that span all that is orthogonal to these independent ones.
Matrix orthogonal_complement(const Matrix& columns);

/// For each column, the sign (1 or -1) that makes its largest entry positive. Entries that differ only by
/// rounding tie, and the first of them wins, so the choice is the same on every thread count.
Vector canonical_signs(const Matrix& columns);

}  // namespace lingauss
