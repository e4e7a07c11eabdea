#pragma once

#include <span>

#include "base/row_bits.h"
#include "lingauss/imputer.h"

// Gradient boosting of small regression trees (Friedman 2002), on features that are cut into bins.

namespace lingauss {

/// So that a set of them is the bits of one word.
inline constexpr Index kTreeBins = 64;

using BinnedRows = MatrixOf<std::uint8_t>;

/// Trees that predict `residuals`, as rules. A feature's bins are in order unless it `is_category`. Each tree
/// grows on half the rows and is pruned on the others, and the fit ends when pruning leaves nothing. A
/// residual counts as at most `farthest`.
TreeRules fit_trees(const BinnedRows& rows, const std::vector<bool>& is_category, const Vector& residuals,
                    double farthest, RowBits bits);

/// What the rules from `first` to `end` predict for a row.
double apply_rules(const TreeRules& rules, Index first, Index end, const std::uint8_t* row);

}  // namespace lingauss
