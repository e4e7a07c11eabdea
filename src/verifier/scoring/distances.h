#pragma once

#include <span>
#include <vector>

#include "lingauss/scoring.h"
#include "verifier/chain/population.h"

// Mahalanobis distances in the model's directions.

namespace lingauss {

/// Of each raw row from the mean, under B + W.
std::vector<Distance> row_distances(const Verifier& verifier, Rows rows, const Execution& execution);

/// Between the raw rows of each pair, under 2 W and in the columns that both have.
std::vector<Distance> pair_distances(const Verifier& verifier, const Matrix& rows,
                                     std::span<const Trial> pairs, const Execution& execution);

/// That of raw rows from their common identity. It has no freedom if no two rows share a column.
Distance scatter_distance(const Verifier& verifier, const Matrix& rows, const Execution& execution);

}  // namespace lingauss
