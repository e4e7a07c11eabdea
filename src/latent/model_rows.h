#pragma once

#include <functional>

#include "compute/checks.h"
#include "latent/conditioning.h"
#include "lingauss/low_rank_gaussian.h"

namespace lingauss {

/// A fitted model's columns that have noise, in coordinates where its mean is 0 and its noise is 1.
struct WhitenedModel {
  explicit WhitenedModel(const LowRankGaussian& model);

  ColumnTransform whitening;
  Matrix loadings;
  /// log (2 pi Psi_j)
  Vector log_noise;
};

/// Conditions a fitted model on each tile of rows, on any thread, and calls `use(posteriors, first_row)`.
void for_each_conditioned_tile(const LowRankGaussian& model, const Rows& rows, PackedSolver::Want want,
                               const Execution& execution,
                               const std::function<void(LatentPosteriors&, Index)>& use);

/// An unset matrix for a result. It is refused at once if it cannot fit in memory.
template <class T = double>
MatrixOf<T> result_matrix(Index copies, Index rows, Index columns, std::string_view what) {
  const double values =
      static_cast<double>(copies) * static_cast<double>(rows) * static_cast<double>(columns);
  require_memory(sizeof(T) * values, what, "Work on fewer rows at a time");
  return MatrixOf<T>(copies * rows, columns);
}

}  // namespace lingauss
