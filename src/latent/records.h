#pragma once

#include <cstdint>

#include "lingauss/matrix.h"

// A record holds a symmetric system A x = b of some size: the lower triangle of A row by row, then b, then
// one more value, then zeros up to a whole number of cache lines. Read as one triangle of the next size, a
// record of E[zz'], E[z] and 1 is the second moment of [z; 1].

namespace lingauss {

inline constexpr Index kLineValues = 8;

/// The number of values in a lower triangle, and so the place where its row `size` would start.
inline Index triangle(Index size) { return size * (size + 1) / 2; }

inline Index whole_lines(Index values) { return (values + kLineValues - 1) / kLineValues * kLineValues; }

inline Index record_width(Index size) { return whole_lines(triangle(size + 1)); }

Matrix unpack_triangle(const double* packed, Index size);
void pack_triangle(const Matrix& symmetric, double* packed);

/// product = A x
void multiply_triangle(const double* packed, const double* x, Index size, double* product);

/// Solves many small positive definite systems at once, one in each SIMD lane.
class RecordSolver {
 public:
  /// What takes the place of A: nothing of use, A^-1, or A^-1 + xx'.
  enum class Want : std::uint8_t { solution, inverse, moments };

  explicit RecordSolver(Index size);

  /// Replaces b by x and the value after it by 1. For each record, also gives log |A| and b'x.
  void solve(View<double> records, Want want, double* log_determinants, double* explained);

 private:
  Index size_;
  Vector scratch_;
};

}  // namespace lingauss
