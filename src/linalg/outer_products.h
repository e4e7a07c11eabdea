#pragma once

#include <span>

#include "linalg/packed.h"

namespace lingauss {

/// Sums v_j v_j' over chosen rows j of a matrix, into a packed system. The vectors fit a cache where their
/// outer products would not, so the products are formed anew, a block at a time in registers.
class OuterProductSum {
 public:
  /// With values, the lists are read this far past their ends, for the vectors that the next call will want.
  static constexpr Index kLookAhead = 128;

  /// v_j is the first `size` values of row j of `vectors`, which is padded to whole cache lines, with room
  /// for any value, and must outlive this.
  OuterProductSum(const Matrix& vectors, Index size);

  /// system = base + sign sum v_j v_j', both packed. With a value y_j for each of `chosen`, b gets sum y_j
  /// v_j.
  void write(std::span<const int> chosen, const double* values, const double* base, double sign,
             double* system);

 private:
  const Matrix* vectors_;
  Index size_;
  Matrix gathered_;
  /// The lower triangle of the sum, in whole blocks.
  Matrix square_;
  Vector packed_;
};

}  // namespace lingauss
