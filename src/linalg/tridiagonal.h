#pragma once

#include "lingauss/matrix.h"

namespace lingauss {

/// A symmetric matrix with one band on either side of its diagonal.
struct Tridiagonal {
  Vector diagonal;
  /// Entry j joins j and j + 1, and the last is 0.
  Vector beside;
};

/// A symmetric A as Q H Q', with H tridiagonal and Q a product of Householder's reflections. Q also makes
/// every A + c I tridiagonal, so it solves shifted systems as eigenvectors do, for a tenth of their cost.
class Tridiagonalization {
 public:
  /// Only the lower triangle is read.
  explicit Tridiagonalization(const Matrix& symmetric);

  [[nodiscard]] const Tridiagonal& bands() const { return bands_; }

  /// rows = rows Q
  void rotate(View<double> rows) const { reflect(rows, /*is_back=*/false); }
  /// rows = rows Q'
  void rotate_back(View<double> rows) const { reflect(rows, /*is_back=*/true); }

 private:
  void reflect(View<double>& rows, bool is_back) const;

  Tridiagonal bands_;
  /// Row i has the u of a reflection I - u u' in its first i entries, and then zeros.
  Matrix reflections_;
};

}  // namespace lingauss
