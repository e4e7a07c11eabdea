#pragma once

#include "lingauss/factor_analysis.h"

namespace lingauss {

/// The d x q loadings after an orthogonal rotation, in descending order of their sums of squares.
Matrix rotate_loadings(const Matrix& loadings, FactorRotation rotation, const Execution& execution);

}  // namespace lingauss
