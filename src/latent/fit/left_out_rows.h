#pragma once

#include "linalg/decompositions.h"
#include "lingauss/execution.h"

namespace lingauss {

/// Each of some rows of a complete table, under the PCA of all the others. A row of the result has its T^2,
/// and its squared residual in variances of their noise. `outer` is Y Y' / n for the centred rows, and
/// `noise` the variance that their own model has, in the same units.
///
/// It is exact, where a row's leverage fails: in a wide table whose last components are hardly above the
/// rest. Of many rows it uses only the leading eigenpairs, which `leading` may hold already, and a quadrature
/// for the others.
Matrix left_out_distances(const Matrix& outer, Index rank, double noise, const Execution& execution,
                          Spectrum leading = {});

}  // namespace lingauss
