#pragma once

#include <functional>

#include "compute/checks.h"
#include "latent/conditioning.h"
#include "lingauss/low_rank_gaussian.h"

namespace lingauss {

/// Conditions a fitted model on each tile of rows, on any thread, and calls `use(tile, first_row)`. The
/// tile's columns are those of the model that have noise.
void for_each_conditioned_tile(const LowRankGaussian& model, const Rows& rows, RecordSolver::Want want,
                               const Execution& execution,
                               const std::function<void(ConditionedTile&, Index)>& use);

/// An unset matrix for a result. It is refused at once if it cannot fit in memory.
template <class T = double>
MatrixOf<T> result_matrix(Index copies, Index rows, Index columns, std::string_view what) {
  const double values =
      static_cast<double>(copies) * static_cast<double>(rows) * static_cast<double>(columns);
  require_memory(sizeof(T) * values, what, "Work on fewer rows at a time");
  return MatrixOf<T>(copies * rows, columns);
}

}  // namespace lingauss
