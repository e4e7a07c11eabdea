#pragma once

#include "lingauss/execution.h"

// An oblique rotation of d x q loadings A is a q x q matrix U. The pattern is A U, and the factors'
// correlations are (U'U)^-1.

namespace lingauss {

struct ObliqueRotation {
  Matrix turn;
  double criterion = 0;
  bool converged = true;
};

/// Direct oblimin with gamma = 0 (quartimin), by gradient projection (Jennrich 2002) from an orthogonal
/// start.
ObliqueRotation oblimin(const Matrix& loadings, const Matrix& start, const Execution& execution);

/// Promax (Hendrickson and White 1964) with the power 4, of loadings that varimax has turned.
ObliqueRotation promax(const Matrix& loadings);

}  // namespace lingauss
