#pragma once

#include "lingauss/execution.h"
#include "lingauss/matrix.h"

namespace lingauss {

/// rows x symmetric. For a few rows, BLAS spends more time on packing a large matrix than on the product, so
/// this reads it where it lies.
Matrix multiply_symmetric(const Matrix& rows, const Matrix& symmetric, const Execution& execution);

}  // namespace lingauss
