#pragma once

#include <functional>
#include <vector>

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

  /// Takes `depth` products more. They turn the residual of each vector that is not yet within the tolerance
  /// into the best correction in its own Krylov space. Where eigenvalues lie close, that gains as much as so
  /// many steps, and costs little beyond the products.
  void deep_step(Index depth, double tolerance);

  /// Steps until `error` is below the tolerance. Gives up as soon as that looks like taking over `steps`.
  bool converge_within(Index steps, double tolerance);

  /// As many as `start` had rows, or the matrix has.
  [[nodiscard]] const Spectrum& spectrum() const { return spectrum_; }
  /// The largest relative residual among the wanted pairs.
  [[nodiscard]] double error() const { return error_; }

 private:
  [[nodiscard]] Matrix orthonormalise(Matrix rows) const;
  /// Adds orthonormal rows to the basis, and finds the best pairs within it.
  void extend(const Matrix& fresh);

  Product product_;
  Index wanted_;
  Index block_;
  const Execution* execution_;
  Matrix basis_;
  Matrix images_;
  Matrix residuals_;
  Spectrum spectrum_;
  /// The relative residual of each of its pairs.
  Vector errors_;
  double error_ = 1;
};

/// At least `wanted` leading eigenpairs of a whole matrix, by a search where that is cheaper than LAPACK.
/// `nearby` may be the result for a similar matrix.
Spectrum leading_eigen(const Matrix& symmetric, Index wanted, double tolerance, const Execution& execution,
                       const Spectrum& nearby = {});

/// For each of some coordinates i, a few nodes l and weights u^2 that stand for a matrix's eigenvalues beyond
/// the `leading` ones, and for the squares of their vectors' entries i. They are Gauss's quadrature: with m
/// nodes, sum u^2 f(l) is exact for polynomials f of degree under 2 m (Golub and Meurant).
struct SpectralQuadrature {
  Matrix nodes;
  Matrix weights;
};

SpectralQuadrature rest_of_spectrum(const Matrix& symmetric, const Spectrum& leading,
                                    const std::vector<Index>& coordinates, Index nodes,
                                    const Execution& execution);

/// Orthonormal columns that nearly span the `wanted` leading right singular vectors of `rows`, in no order.
/// For hundreds of directions this takes a third of the time of a search, which must also tell them apart.
Matrix dominant_subspace(const MatrixOf<float>& rows, Index wanted, const Execution& execution);

}  // namespace lingauss
