#pragma once

#include "lingauss/factor_analysis.h"

namespace lingauss {

/// The orthogonal R for which the d x q loadings W R best meet the criterion, in descending order of their
/// sums of squares.
Matrix best_rotation(const Matrix& loadings, FactorRotation rotation, const Execution& execution);

}  // namespace lingauss
