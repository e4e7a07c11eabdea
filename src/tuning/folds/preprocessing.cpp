#include "tuning/folds/preprocessing.h"

#include <cmath>

#include "base/simd.h"
#include "identity/fit/scatter.h"
#include "linalg/eigen_search.h"
#include "verifier/chain/log_warp.h"
#include "verifier/chain/stages.h"

namespace lingauss {
namespace {

/// The rows after `stages`, with zeros for gaps.
template <class T>
MatrixOf<T> scaled_rows(const Matrix& rows, std::span<const Stage> stages, const Execution& execution) {
  constexpr Index kTile = 256;
  MatrixOf<T> scaled(rows.rows(), rows.cols());
  for_each_tile(execution, scaled.rows(), kTile, [&](Index first, Index count, int) {
    Matrix tile = staged_rows(stages, rows.middleRows(first, count), first);
    fill_gaps_with_zero(tile);
    scaled.middleRows(first, count) = tile.cast<T>();
  });
  return scaled;
}

Vector observed_mean_squares(const Matrix& rows) {
  Vector squares = Vector::Zero(rows.cols());
  Vector counts = squares;
  with_simd([&]<int Bytes>() {
    for (Index i = 0; i < rows.rows(); ++i) {
      for (Index j = 0; j < rows.cols(); ++j) {
        const double value = rows(i, j);
        squares[j] += std::isnan(value) ? 0 : value * value;
        counts[j] += std::isnan(value) ? 0 : 1;
      }
    }
  });
  return squares.cwiseQuotient(counts.cwiseMax(1.0));
}

ColumnScaling scaling_of(const ColumnMoments& columns, const ColumnCoverage& coverage,
                         Standardization standardization) {
  constexpr double kLeastVariance = 1e-290;  // Below it, a square underflows.
  Eigen::ArrayXd variances = columns.squares.array() / columns.counts.array().max(1.0);
  if (!std::isfinite(variances.sum())) fail("the values are too large: their squares overflow");
  if (standardization == Standardization::none) variances.setConstant(variances.mean());
  Vector centre = (columns.counts.array() > 0).select(columns.origins + columns.means, 0.0);
  // The mean of so few cells would give them away.
  for (const Index j : coverage.unlearnable()) centre[j] = variances[j] = 0;
  return {centre, (variances > kLeastVariance).select(variances.rsqrt(), 0.0),
          standardization == Standardization::soften};
}

}  // namespace

void fill_gaps_with_zero(Matrix& rows) {
  if (any_not_finite(rows.data(), rows.size())) rows = rows.array().isNaN().select(0.0, rows);
}

ColumnScaling column_scaling(const TuningSample& sample, Standardization standardization) {
  return scaling_of(sample.columns, sample.coverage, standardization);
}

std::vector<Stage> column_stages(const TuningSample& sample, const LogWarp& logs,
                                 Standardization standardization, const Execution& execution) {
  if (is_idle(logs)) return {column_scaling(sample, standardization)};
  return {logs, scaling_of(moments_after(sample, logs, execution), sample.coverage, standardization)};
}

void Preprocessing::exchange(Wire& wire) {
  exchange_stages(stages, wire);
  wire(columns, axes, outside_variance, unseen_directions);
}

Matrix Preprocessing::apply(Rows rows, Index first_row) const {
  Matrix staged = staged_rows(stages, rows, first_row);
  if (axes.size() == 0) return staged;
  fill_gaps_with_zero(staged);
  return multiply(staged, axes);
}

Matrix fitting_axes(const Matrix& rows, std::span<const Stage> stages, Index components,
                    const Execution& execution) {
  constexpr Index kWideAxes = 768;  // On faces of 5,900 columns, the search keeps no more than these.
  constexpr Index kMostWideAxes = 8192;
  constexpr double kLargestUsefulSpan = 0.8;  // It halves a fit's cost, which repays finding it.
  constexpr double kLeastEigenvalue = 1e-10;  // A smaller one's axis is not orthogonal to six digits.
  const Index columns = rows.cols();
  if (columns <= kMostDenseColumns &&
      static_cast<double>(rows.rows()) > kLargestUsefulSpan * static_cast<double>(columns)) {
    return {};
  }
  const Index wanted = columns <= kMostDenseColumns
                           ? rows.rows()
                           : std::min({columns, std::max(kWideAxes, components), kMostWideAxes});
  if (std::min(rows.rows(), columns) > 2 * wanted) {
    // float32 finds the subspace well enough, and the model within it is in float64.
    return dominant_subspace(scaled_rows<float>(rows, stages, execution), wanted, execution);
  }
  Scatter scatter(columns);
  scatter.add(scaled_rows<double>(rows, stages, execution), execution);
  const Matrix axes = scatter.spectrum(Vector::Ones(columns), kLeastEigenvalue, execution).vectors;
  return axes.leftCols(std::min(wanted, axes.cols()));
}

Preprocessing make_preprocessing(const Matrix& rows, std::vector<Stage> stages, bool length_norm,
                                 Matrix axes) {
  constexpr Index kEnoughCells = 1'000'000;  // For two averages that only rows with gaps use.
  Preprocessing result{rows.cols(), std::move(stages), std::move(axes)};
  const Index step = 1 + rows.size() / kEnoughCells;
  const auto some = [&](std::span<const Stage> through) {
    return step == 1
               ? staged_rows(through, rows, 0)
               : staged_rows(through, Matrix(rows(Eigen::seq(0, rows.rows() - 1, step), Eigen::all)), 0);
  };
  if (length_norm) {
    result.stages.emplace_back(LengthScaling{std::sqrt(static_cast<double>(rows.cols())),
                                             observed_mean_squares(some(result.stages))});
  }
  const Index outside = result.columns - result.width();
  if (result.keeps_every_direction()) {
    // Rows that span fewer directions than they could show that the others are empty.
    if (result.width() >= rows.rows() - 1) result.unseen_directions = outside;
  } else if (outside > 0) {
    Matrix staged = some(result.stages);
    fill_gaps_with_zero(staged);
    const double energy = staged.squaredNorm() - multiply(staged, result.axes).squaredNorm();
    result.outside_variance = std::max(0.0, energy) / static_cast<double>(staged.rows() * outside);
  }
  return result;
}

}  // namespace lingauss
