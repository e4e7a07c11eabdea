#pragma once

#include <cstdint>

#include "lingauss/matrix.h"

namespace lingauss {

/// For each cell of rows that are in order, the fold that hides it, or -1. A fold hides the real runs of
/// gaps, moved along, since a lone cell says nothing of how well an outage is filled.
MatrixOf<int> deal_runs(const Matrix& values, int folds, std::uint64_t seed);

}  // namespace lingauss
