#pragma once

#include <functional>

#include "base/checks.h"
#include "latent/e_step/compact_conditioning.h"
#include "latent/e_step/conditioning.h"
#include "lingauss/low_rank_gaussian.h"
#include "table/expansion.h"

namespace lingauss {

/// A fitted model's columns that have noise, in coordinates where its mean is 0 and its noise is 1.
struct WhitenedModel {
  explicit WhitenedModel(const LowRankGaussian& model);

  ColumnTransform whitening;
  Matrix loadings;
  /// log (2 pi Psi_j)
  Vector log_noise;
};

enum class LimitsUsed : std::uint8_t { all, none };

using DenseTileVisitor = std::function<void(LatentPosteriors&, const Cells& rows, Index first_row)>;

/// Conditions a fitted model on each tile of rows, on any thread. The visitor gets the tile's rows as dense
/// ones.
void for_each_conditioned_tile(const LowRankGaussian& model, const Cells& rows, PackedSolver::Want want,
                               const Execution& execution, const DenseTileVisitor& use,
                               LimitsUsed limits = LimitsUsed::all);

void for_each_compact_tile(const LowRankGaussian& model, const Cells& rows, PackedSolver::Want want,
                           const Execution& execution,
                           const std::function<void(CompactPosteriors&, const Cells&, Index)>& use);

/// The same for a visitor that takes either kind of posteriors and rows, so that none need be expanded.
template <class Use>
void for_each_posterior(const LowRankGaussian& model, const Cells& rows, PackedSolver::Want want,
                        const Execution& execution, const Use& use) {
  if (rows.is_dense() || model.parameters().detection_limits.size() > 0) {
    for_each_conditioned_tile(model, rows, want, execution, use);
  } else {
    for_each_compact_tile(model, rows, want, execution, use);
  }
}

/// An unset matrix for a result. It is refused at once if it cannot fit in memory.
template <class T = double>
MatrixOf<T> result_matrix(Index copies, Index rows, Index columns, std::string_view what) {
  const double values =
      static_cast<double>(copies) * static_cast<double>(rows) * static_cast<double>(columns);
  require_memory(sizeof(T) * values, what, "Work on fewer rows at a time");
  return MatrixOf<T>(copies * rows, columns);
}

/// The same for a result with a value for each of a table's cells.
template <class T = double>
MatrixOf<T> result_for_cells(Index copies, const Cells& rows, std::string_view what) {
  require_expandable(rows);
  return result_matrix<T>(copies, rows.rows(), rows.cols(), what);
}

}  // namespace lingauss
