#pragma once

#include <cstdint>

#include "lingauss/execution.h"
#include "related/row_order.h"

// Stochastic EM (Celeux and Diebolt 1985) for related rows: draw the gaps, and fit the completed rows. The
// columns of `values` have variances of about 1.

namespace lingauss {

/// As many blocks as the columns need. Their signals drift if `drifts`.
std::vector<RelatedBlock> fit_related_blocks(const Matrix& values, const RowOrder& order, bool drifts,
                                             std::uint64_t seed, const Execution& execution);

/// A few more steps, on rows that may have more cells.
void refine_related_block(RelatedBlock& block, const Matrix& values, const RowOrder& order,
                          std::uint64_t seed, const Execution& execution);

/// One step with a random weight for each group, or each stretch of a long series: the Bayesian bootstrap. A
/// run of such steps is data augmentation (Tanner and Wong 1987), and each is a draw of the parameters.
void redraw_related_block(RelatedBlock& block, const Matrix& values, const RowOrder& order,
                          std::uint64_t seed, const Execution& execution);

}  // namespace lingauss
