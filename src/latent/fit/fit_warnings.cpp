#include "latent/fit/fit_warnings.h"

#include <cmath>
#include <iomanip>
#include <limits>

#include "table/screening.h"

namespace lingauss {

Message detection_limit_warning(const Dataset& data, const ColumnMoments& moments, const Vector& limits) {
  std::vector<Index> columns;
  for (Index j = 0; j < limits.size(); ++j) {
    // A value at the limit may have been rounded to float32.
    const double least = limits[j] - std::numeric_limits<float>::epsilon() * std::abs(limits[j]);
    if (moments.counts[j] < static_cast<double>(moments.rows) && moments.lowest[j] < least)
      columns.push_back(j);
  }
  if (columns.empty()) return {};
  return message(
      "Values lie below the detection limit in ", describe_columns(data, columns),
      mention::example(": one is ", moments.lowest[columns[0]], ", where the limit is ", limits[columns[0]]),
      ". Give the limit in the table's own units, as a logarithm if the values are, or use ",
      mention::option("detection_limit", "min"), ".");
}

Message mixed_units_warning(const Dataset& data, const ColumnMoments& moments) {
  // The smaller column then holds under a 40,000th of the larger's variance.
  constexpr double kDeviationRatio = 200;
  // A column that is nearly always 0, such as a pixel at an image's edge, has a small deviation in the same
  // unit.
  constexpr double kRangeRatio = 50;
  constexpr double kLeastCells = 10;  // Fewer can lie close together by chance.
  const double least_cells = std::min(kLeastCells, moments.counts.mean() / 2);
  const Vector deviations = moments.squares.cwiseQuotient(moments.counts).cwiseSqrt();
  const Vector ranges = moments.highest - moments.lowest;
  const auto is_known = [&](Index j) { return moments.counts[j] >= least_cells && deviations[j] > 0; };
  Index largest = -1;
  for (Index j = 0; j < deviations.size(); ++j) {
    if (is_known(j) && (largest < 0 || deviations[j] > deviations[largest])) largest = j;
  }
  Index smallest = largest;
  for (Index j = 0; j < deviations.size(); ++j) {
    if (is_known(j) && kRangeRatio * ranges[j] <= ranges[largest] && deviations[j] < deviations[smallest])
      smallest = j;
  }
  if (largest < 0 || deviations[largest] < kDeviationRatio * deviations[smallest]) return {};
  return message(
      "The standard deviation of ", data.describe_column(largest), " is ", std::setprecision(3),
      deviations[largest] / deviations[smallest], " times that of ", data.describe_column(smallest),
      ". PCA gives all columns one noise variance, so the large ones decide the model, and imputed values "
      "and their intervals can be far off. Use ",
      mention::flag("standardize", true), ".");
}

Message floored_noise_warning(const Factors& factors) {
  constexpr double kLeastSignal = 100 * kNoiseFloor;  // For each column. A weaker component is rounding.
  if (factors.noise[0] > 2 * kNoiseFloor) return {};
  const double least = kLeastSignal * static_cast<double>(factors.noise.size());
  const Index rank = (factors.loadings.colwise().squaredNorm().array() > least).count();
  return message(
      "The data has rank ", rank, ", so a model of rank ", factors.rank(),
      " leaves no noise. The noise variance is held at ", kNoiseFloor,
      " of the mean variance, and densities depend on that floor. Use fewer components, or leave out "
      "columns and rows that follow from the others.");
}

}  // namespace lingauss
