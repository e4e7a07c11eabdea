#include "latent/model/row_scores.h"

#include <algorithm>
#include <cmath>

#include "base/parallel.h"
#include "base/row_bits.h"
#include "latent/model/distance_test.h"
#include "latent/model/gap_prediction.h"
#include "latent/model/model_rows.h"

namespace lingauss {
namespace {

/// What a training row's two distances are multiplied by when it is left out of the fit.
struct LeftOut {
  double t2 = 1;
  double spe = 1;
};

/// The loadings are the columns' regressions on z, in which the row has the leverage h. Without it they turn
/// away from its residual, and the row is projected on their new span. `weakness` is z' M^-1 z, which is
/// large along components that are hardly above the noise, and `spare_cells` is d - q.
LeftOut left_out(double t2, double spe, double weakness, double spare_cells, double rows) {
  constexpr double kLeastShare = 0.01;  // A row may have a component, or all of the noise, to itself.
  const double kept = std::max(1 - (1 + t2) / rows, kLeastShare);
  const double noise = std::max(1 - spe / (kept * rows * spare_cells), kLeastShare) * rows / (rows - 1);
  const double shrinkage = t2 > 0 ? std::max(1 - spe * weakness / (rows * t2), 0.0) : 1;
  return {.t2 = shrinkage * shrinkage / kept,
          .spe = 1 / (noise * (kept * kept + spe * weakness / (rows * rows)))};
}

/// x' A x
double packed_form(const double* packed, const double* x, Index size) {
  double sum = 0;
  for (Index a = 0; a < size; packed += ++a) {
    const double before = Eigen::Map<const Vector>(packed, a).dot(Eigen::Map<const Vector>(x, a));
    sum += x[a] * (2 * before + packed[a] * x[a]);
  }
  return sum;
}

/// Evenly spaced ones among row i's observed columns, from a place that differs from row to row.
std::vector<Index> columns_to_score(const MaskedTile& tile, Index i, Index first_row, Index most) {
  const Index observed = tile.cols() - tile.gaps_in_row(i);
  const Index stride = std::max<Index>(tile_count(observed, most), 1);
  const auto start = static_cast<Index>(RowBits(0, first_row + i)() % static_cast<std::uint64_t>(stride));
  std::vector<Index> columns;
  // `seen` counts the observed columns before k.
  for (Index next = start, k = 0, seen = 0; next < observed; next += stride) {
    if (observed == tile.cols()) k = seen = next + 1;
    while (seen <= next) seen += tile.is_gap(i, k++) ? 0 : 1;
    columns.push_back(k - 1);
  }
  return columns;
}

}  // namespace

void RowScores::append(const RowScores& more) {
  rows.insert(rows.end(), more.rows.begin(), more.rows.end());
  cells.insert(cells.end(), more.cells.begin(), more.cells.end());
  log_deviations += more.log_deviations;
}

RowScores score_rows(const LowRankGaussian& model, const Matrix& rows, Index cells_in_row,
                     std::optional<double> training_rows, const Execution& execution) {
  constexpr double kLeastShare = 1e-15;  // A leverage can round to 1.
  const Index rank = model.rank();
  const WhitenedModel whitened(model);
  const DistanceTest test(model);
  const GapPrediction prediction(model, true);
  const Vector& counts = model.findings().observed_counts;
  const double spare_cells =
      training_rows
          ? std::max(counts(whitened.whitening.columns).sum() / counts.maxCoeff() - static_cast<double>(rank),
                     1.0)
          : 0;
  std::vector<RowScores> by_first_row(rows.rows());
  const auto score = [&](LatentPosteriors& posteriors, const Cells&, Index first) {
    const MaskedTile& tile = posteriors.tile();
    RowScores& scores = by_first_row[first];
    const Vector distances = posteriors.distances();
    const Vector t2 = hotelling_t2(posteriors, rank).cwiseMin(distances);
    for (Index i = 0; i < tile.rows(); ++i) {
      const auto mean = posteriors.means().row(i);
      const double* covariance = posteriors.covariance(i);
      const double spe = distances[i] - t2[i];
      LeftOut growth;
      if (training_rows) {
        growth =
            left_out(t2[i], spe, packed_form(covariance, mean.data(), rank), spare_cells, *training_rows);
        growth.spe *= test.own_noise_excess();
      }
      scores.rows.push_back(test.distance(growth.t2 * t2[i], growth.spe * spe,
                                          static_cast<double>(tile.cols() - tile.gaps_in_row(i))));

      const std::vector<Index> chosen = columns_to_score(tile, i, first, cells_in_row);
      std::vector<Index> columns;
      columns.reserve(chosen.size());
      for (const Index k : chosen) columns.push_back(whitened.whitening.columns[k]);
      const Vector noise = prediction.noise_of(columns, mean.data(), covariance);
      for (Index place = 0; place < noise.size(); ++place) {
        const Index k = chosen[place];
        const auto loadings = whitened.loadings.row(k);
        const double leverage = packed_form(covariance, loadings.data(), rank);
        // Given the other cells, the error is the residual over 1 - leverage, with a variance of 1 over that.
        const double share = std::max(1 - leverage, kLeastShare);
        const double error = (tile.values()(i, k) - loadings.dot(mean.head(rank))) / share;
        const double unit = model.noise_variance()[columns[place]];
        const double variance = 1 / share + noise[place] / unit - 1;
        scores.cells.push_back(std::abs(error) * std::sqrt(growth.spe / variance));
        scores.log_deviations += std::log(unit * variance) / 2;
      }
    }
  };
  for_each_conditioned_tile(model, rows, PackedSolver::Want::inverse, execution, score, LimitsUsed::none);
  RowScores scores;
  for (const RowScores& tile : by_first_row) scores.append(tile);
  return scores;
}

}  // namespace lingauss
