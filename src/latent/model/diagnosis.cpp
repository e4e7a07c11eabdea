#include <algorithm>
#include <cmath>
#include <limits>

#include "latent/model/distance_test.h"
#include "latent/model/model_rows.h"
#include "linalg/products.h"

// The part of LowRankGaussian that tells how far rows and cells lie from what it expects.

namespace lingauss {

Diagnosis LowRankGaussian::diagnose(const Cells& rows, const Execution& execution) const {
  constexpr double kLeastShare = 1e-15;  // A leverage can round to 1.
  const WhitenedModel whitened(*this);
  const std::vector<Index>& used = whitened.whitening.columns;
  const DistanceTest test(*this);
  Diagnosis result{Vector(rows.rows()), Vector(rows.rows()), Vector(rows.rows()),
                   result_for_cells(1, rows, "the table of the cells' scores")};
  const auto examine = [&](LatentPosteriors& posteriors, const Cells&, Index first) {
    const MaskedTile& tile = posteriors.tile();
    const Vector distances = posteriors.distances();
    const Vector t2 = hotelling_t2(posteriors, rank()).cwiseMin(distances);
    Matrix residuals = tile.values();
    gemm(-1.0, posteriors.means().leftCols(rank()), whitened.loadings.transpose(), 1.0, residuals);
    Vector leverages;
    for (Index i = 0; i < tile.rows(); ++i) {
      const Index row = first + i;
      result.t2[row] = t2[i];
      result.spe[row] = distances[i] - t2[i];
      result.p_value[row] = parameters_.held_out_distances.p_value(
          test.distance(t2[i], result.spe[row], static_cast<double>(tile.cols() - tile.gaps_in_row(i))));
      // With P = C_oo^-1, the score (P y)_j / sqrt(P_jj) is the residual over sqrt(1 - w_j' M^-1 w_j).
      if (i == 0 || !tile.complete()) {
        leverages = multiply(whitened.loadings, unpack_triangle(posteriors.covariance(i), rank()))
                        .cwiseProduct(whitened.loadings)
                        .rowwise()
                        .sum();
      }
      result.cell_scores.row(row).setConstant(std::numeric_limits<double>::quiet_NaN());
      for (Index k = 0; k < tile.cols(); ++k) {
        if (!tile.is_gap(i, k))
          result.cell_scores(row, used[k]) =
              residuals(i, k) / std::sqrt(std::max(1 - leverages[k], kLeastShare));
      }
    }
  };
  for_each_conditioned_tile(*this, rows, PackedSolver::Want::inverse, execution, examine, LimitsUsed::none);
  return result;
}

}  // namespace lingauss
