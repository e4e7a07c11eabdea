#include "verifier/preprocessing.h"

#include <cmath>

#include "compute/random.h"
#include "identity/scatter.h"
#include "verifier/stages.h"

namespace lingauss {
namespace {

// Each candidate costs the cube of the width, so wider data is first cut to its leading axes.
constexpr Index kMostDenseColumns = 1024;
constexpr Index kWideAxes = 768;
constexpr Index kMostWideAxes = 8192;
constexpr Index kStagingTile = 256;

void fill_gaps_with_zero(Matrix& rows) {
  if (any_not_finite(rows.data(), rows.size())) rows = rows.array().isNaN().select(0.0, rows);
}

/// The sample after `scaling`, with zeros for gaps and outliers.
template <class T>
MatrixOf<T> scaled_sample(const TuningSample& sample, const ColumnScaling& scaling,
                          const Execution& execution) {
  const std::vector<Stage> stages{scaling};
  MatrixOf<T> scaled(sample.rows.rows(), sample.rows.cols());
  for_each_tile(execution, scaled.rows(), kStagingTile, [&](Index first, Index count, int) {
    Matrix tile = staged_rows(stages, sample.rows.middleRows(first, count), first);
    fill_gaps_with_zero(tile);
    for (Index i = 0; i < count; ++i) {
      if (sample.outliers.is_outlier(sample.rows, first + i)) tile.row(i).setZero();
    }
    scaled.middleRows(first, count) = tile.cast<T>();
  });
  return scaled;
}

/// An orthonormal basis of the columns, less directions under `threshold` of the strongest in energy.
Matrix orthonormal_columns(const Matrix& columns, double threshold, const Execution& execution) {
  auto [values, vectors] = symmetric_eigen(gram(columns, execution));
  const Index kept = (values.array() > threshold * values[0]).count();
  const Matrix whitening = vectors.leftCols(kept) * values.head(kept).cwiseSqrt().cwiseInverse().asDiagonal();
  return multiply(columns, whitening, execution);
}

}  // namespace

ColumnScaling column_scaling(const TuningSample& sample, Standardization standardization) {
  constexpr double kLeastVariance = 1e-290;  // Below it, a square underflows.
  const ColumnMoments& columns = sample.columns;
  Eigen::ArrayXd variances = columns.squares.array() / columns.counts.array().max(1.0);
  if (!std::isfinite(variances.sum())) fail("the values are too large: their squares overflow");
  if (standardization == Standardization::none) variances.setConstant(variances.mean());
  for (const Index j : sample.coverage.unlearnable()) variances[j] = 0;
  return {(columns.counts.array() > 0).select(columns.origins + columns.means, 0.0),
          (variances > kLeastVariance).select(variances.rsqrt(), 0.0),
          standardization == Standardization::soften};
}

std::vector<Stage> Preprocessing::stages() const {
  std::vector<Stage> stages{scaling};
  if (length_norm)
    stages.emplace_back(LengthScaling{std::sqrt(static_cast<double>(scaling.centre.size())), column_energy});
  return stages;
}

Matrix Preprocessing::apply(Rows rows) const {
  Matrix staged = staged_rows(stages(), rows, 0);
  if (axes.size() == 0) return staged;
  fill_gaps_with_zero(staged);
  return multiply(staged, axes);
}

Matrix wide_axes(const TuningSample& sample, const ColumnScaling& scaling, Index components,
                 const Execution& execution) {
  const Index columns = sample.rows.cols();
  if (columns <= kMostDenseColumns) return {};
  const Index wanted = std::min({columns, std::max(kWideAxes, components), kMostWideAxes});
  if (std::min(sample.rows.rows(), columns) <= 2 * wanted) {
    Scatter scatter(columns);
    scatter.add(scaled_sample<double>(sample, scaling, execution), execution);
    const Matrix axes = scatter.spectrum(Vector::Ones(columns), 1e-10, execution).vectors;
    return axes.leftCols(std::min(wanted, axes.cols()));
  }
  // Subspace iteration. float32 finds the subspace well enough, and the model within it is in float64.
  const MatrixOf<float> rows = scaled_sample<float>(sample, scaling, execution);
  Random random(0);
  MatrixOf<float> weights = standard_normal(rows.rows(), wanted, random).cast<float>();
  for (int round = 0;; ++round) {
    const Matrix spanned = multiply(rows.transpose(), weights, execution).cast<double>();
    Matrix axes = orthonormal_columns(spanned, 1e-11, execution);
    if (round == 2) return axes;
    weights = multiply(rows, MatrixOf<float>(axes.cast<float>()), execution);
  }
}

Preprocessing make_preprocessing(const TuningSample& sample, ColumnScaling scaling, bool length_norm,
                                 Matrix axes) {
  Preprocessing preprocessing{std::move(scaling), false, {}, std::move(axes)};
  std::vector<Index> chosen;
  for (Index i = 0; i < sample.rows.rows(); i += 1 + sample.rows.size() / 4'000'000) {
    if (!sample.outliers.is_outlier(sample.rows, i)) chosen.push_back(i);
  }
  const Matrix rows = sample.rows(chosen, Eigen::all);
  if (length_norm) {
    const Matrix scaled = staged_rows(preprocessing.stages(), rows, 0);
    const Matrix observed = (!scaled.array().isNaN()).cast<double>();
    const Matrix squares = scaled.array().isNaN().select(0.0, scaled.array().square());
    preprocessing.column_energy =
        squares.colwise().sum().cwiseQuotient(observed.colwise().sum().cwiseMax(1.0));
    preprocessing.length_norm = true;
  }
  if (preprocessing.axes.size() > 0 && preprocessing.width() < rows.cols()) {
    Matrix staged = staged_rows(preprocessing.stages(), rows, 0);
    fill_gaps_with_zero(staged);
    const double outside = staged.squaredNorm() - multiply(staged, preprocessing.axes).squaredNorm();
    preprocessing.outside_variance =
        std::max(0.0, outside) / static_cast<double>(rows.rows() * (rows.cols() - preprocessing.width()));
  }
  return preprocessing;
}

}  // namespace lingauss
