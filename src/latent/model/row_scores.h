#pragma once

#include <optional>
#include <vector>

#include "lingauss/low_rank_gaussian.h"

namespace lingauss {

/// How far rows and cells lie from a model that has not seen them.
struct RowScores {
  std::vector<Distance> rows;
  /// Each is a cell's absolute error given the rest of its row, in the deviations that `impute` would state.
  std::vector<double> cells;
  /// The sum of the logarithms of those deviations.
  double log_deviations = 0;

  void append(const RowScores& more);
};

/// Of the rows, with at most `cells_in_row` cells of each. With `training_rows`, they are among
/// so many that the model was fitted to, and each gets the scores that it would have had if left out.
RowScores score_rows(const LowRankGaussian& model, const Matrix& rows, Index cells_in_row,
                     std::optional<double> training_rows, const Execution& execution);

}  // namespace lingauss
