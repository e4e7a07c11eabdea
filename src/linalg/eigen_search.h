#pragma once

#include <functional>

#include "base/random.h"
#include "linalg/decompositions.h"
#include "lingauss/execution.h"

namespace lingauss {

/// A search follows a few more eigenvectors than are wanted, which speeds up the last of those.
inline Index search_block(Index wanted) { return wanted + std::max<Index>(4, wanted / 5); }

/// Finds the leading eigenpairs of a positive semi-definite matrix from its products alone: a block Krylov
/// method that restarts from its best vectors. No eigenvalue falls from one step to the next.
class EigenSearch {
 public:
  /// Multiplies rows by the matrix.
  using Product = std::function<Matrix(const Matrix&)>;

  /// `start` has at least `wanted` independent rows.
  EigenSearch(Product product, Matrix start, Index wanted, const Execution& execution);

  /// Takes one product.
  void step();

  /// Steps until `error` is below the tolerance. Gives up as soon as that looks like taking over `steps`.
  bool converge_within(Index steps, double tolerance);

  /// As many as `start` had rows, or the matrix has.
  [[nodiscard]] const Spectrum& spectrum() const { return spectrum_; }
  /// The largest relative residual among the wanted pairs.
  [[nodiscard]] double error() const { return error_; }

 private:
  [[nodiscard]] Matrix orthonormalise(Matrix rows) const;

  Product product_;
  Index wanted_;
  Index block_;
  const Execution* execution_;
  Matrix basis_;
  Matrix images_;
  Matrix residuals_;
  Spectrum spectrum_;
  double error_ = 1;
};

/// At least `wanted` leading eigenpairs of a whole matrix, by a search where that is cheaper than LAPACK.
/// `nearby` may be the result for a similar matrix.
Spectrum leading_eigen(const Matrix& symmetric, Index wanted, double tolerance, const Execution& execution,
                       const Spectrum& nearby = {});

/// Orthonormal columns that nearly span the `wanted` leading right singular vectors of `rows`, in no order.
/// For hundreds of directions this takes a third of the time of a search, which must also tell them apart.
Matrix dominant_subspace(const MatrixOf<float>& rows, Index wanted, const Execution& execution);

}  // namespace lingauss
