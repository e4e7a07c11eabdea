#pragma once

#include "base/parallel.h"
#include "lingauss/stages.h"

namespace lingauss {

/// Makes each column of `rows`, after `scaling`, nearly normal with a mean of 0.
RankWarp fit_rank_warp(const Matrix& rows, const ColumnScaling& scaling, const Execution& execution);

void apply_rank_warp(const RankWarp& warp, Matrix& rows);

}  // namespace lingauss
