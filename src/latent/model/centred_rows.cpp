#include "latent/model/centred_rows.h"

#include "base/checks.h"

namespace lingauss {

void require_centred_if_means_are_unknown(const LowRankGaussian& model, const Rows& rows) {
  // A column's mean may lie a deviation off, as a subgroup's does, and five standard errors by chance.
  constexpr double kShiftSquared = 1;
  constexpr double kChanceSquared = 25;
  const LatentFindings& found = model.findings();
  const bool counted_rows_without_seeing_them =
      found.observed_counts.size() > 0 && found.observed_range.size() == 0;
  if (!counted_rows_without_seeing_them || !model.mean().isZero(0)) return;

  Vector sums = Vector::Zero(rows.cols());
  Vector counts = Vector::Zero(rows.cols());
  Vector row(rows.cols());
  for (Index i = 0; i < rows.rows(); ++i) {
    rows.copy_row(i, row.data());
    sums.array() += row.array().isFinite().select(row.array(), 0.0);
    counts.array() += row.array().isFinite().cast<double>();
  }
  double excess = 0;
  for (Index j = 0; j < rows.cols(); ++j) {
    const double variance = model.noise_variance()[j] + model.independent_loadings().row(j).squaredNorm();
    if (counts[j] == 0 || variance == 0) continue;
    const double mean = sums[j] / counts[j];
    excess += mean * mean / variance - kShiftSquared - kChanceSquared / counts[j];
  }
  if (excess > 0) {
    fail(
        "the model was fitted to a covariance or correlation matrix, so its means are 0, and these rows' are "
        "not. Centre the columns, and after correlations standardise them too, or fit the rows themselves");
  }
}

}  // namespace lingauss
