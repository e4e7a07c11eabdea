#pragma once

#include "base/parallel.h"
#include "lingauss/stages.h"

namespace lingauss {

struct RankWarpFit {
  /// Makes each column nearly normal, with a mean of 0.
  RankWarp warp;
  /// One less the squared correlation of a column with its warp, on average. Normal columns give nearly 0.
  double departure = 0;
};

/// For the columns of `rows` after `scaling`.
RankWarpFit fit_rank_warp(const Matrix& rows, const ColumnScaling& scaling, const Execution& execution);

void apply_rank_warp(const RankWarp& warp, Matrix& rows);

}  // namespace lingauss
