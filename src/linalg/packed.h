#pragma once

#include <cstdint>

#include "lingauss/matrix.h"

// Packed storage of a symmetric system A x = b: the lower triangle of A row by row, then b, then one more
// value, then zeros up to a whole number of cache lines. Read as one triangle of the next size, E[zz'], E[z]
// and 1 packed in this way are the second moment of [z; 1].

namespace lingauss {

inline constexpr Index kLineValues = 8;

/// The number of values in a lower triangle, and so the place where its row `size` would start.
inline Index triangle(Index size) { return size * (size + 1) / 2; }

inline Index whole_lines(Index values) { return (values + kLineValues - 1) / kLineValues * kLineValues; }

inline Index packed_width(Index size) { return whole_lines(triangle(size + 1)); }

Matrix unpack_triangle(const double* packed, Index size);
void pack_triangle(const Matrix& symmetric, double* packed);

/// product = A x
void multiply_triangle(const double* packed, const double* x, Index size, double* product);

/// Solves many small positive definite systems at once, one in each SIMD lane.
class PackedSolver {
 public:
  /// What takes the place of A: nothing of use, A^-1, or A^-1 + xx'.
  enum class Want : std::uint8_t { solution, inverse, moments };

  explicit PackedSolver(Index size);

  /// A system to a row. Replaces b by x and the value after it by 1. For each, also gives log |A| and b'x.
  void solve(View<double> systems, Want want, double* log_determinants, double* explained);

 private:
  Index size_;
  Vector scratch_;
};

}  // namespace lingauss
