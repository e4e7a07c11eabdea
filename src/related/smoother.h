#pragma once

#include <cstdint>

#include "lingauss/execution.h"
#include "related/row_order.h"

// The gaps of related rows, given every observed cell of their group: a Kalman filter, and the backward pass
// of Bryson and Frazier, which inverts no state covariance. Both are exact, and linear in the rows.
//
// The results have the shape of `values`, and only the gaps in the block's columns are written.

namespace lingauss {

/// `deviations` may be null.
void condition_related(const RelatedBlock& block, const RowOrder& order, const Matrix& values, Matrix& means,
                       Matrix* deviations, const Execution& execution);

/// One joint draw of all the gaps. `centres`, which may be null, gets each gap's mean given its own row's
/// observed cells and the signal that was drawn.
void draw_related(const RelatedBlock& block, const RowOrder& order, const Matrix& values, std::uint64_t seed,
                  Matrix& drawn, Matrix* centres, const Execution& execution);

}  // namespace lingauss
