#include "tuning/calibration/held_out_population.h"

#include <cmath>

#include "base/checks.h"
#include "base/parallel.h"
#include "identity/sets/gap_patterns.h"
#include "table/screening.h"
#include "verifier/scoring/distances.h"

namespace lingauss {
namespace {

std::vector<Distance> complete_distances(const HeldOutFold& fold) {
  const Matrix& u = fold.transformed;
  const Vector weights = (1 + fold.verifier.model().parameters().between_variances.array()).inverse();
  const auto freedom = static_cast<double>(u.cols());
  std::vector<Distance> distances;
  distances.reserve(u.rows());
  for (Index i = 0; i < u.rows(); ++i) distances.push_back({u.row(i).cwiseAbs2().dot(weights), freedom});
  return distances;
}

/// A distance with gaps costs their square, so only some are measured.
std::vector<Distance> distances_with_gaps(const HeldOutFold& fold) {
  constexpr double kMostWork = 2e7;  // Multiply-adds.
  constexpr double kLeast = 20;
  const JointBayesian& model = fold.verifier.model();
  // Columns that the stages add go missing with any other.
  const double gaps =
      1 + static_cast<double>(fold.rows.array().isNaN().count()) / static_cast<double>(fold.rows.rows()) +
      static_cast<double>(std::max<Index>(0, model.columns() - fold.rows.cols()));
  const double work =
      (4 * gaps * gaps + static_cast<double>(model.columns())) * static_cast<double>(model.directions());
  const auto most = static_cast<Index>(std::max(kLeast, kMostWork / work));

  std::vector<Index> numbers(std::min(most, fold.rows.rows()));
  for (Index i = 0; i < std::ssize(numbers); ++i) numbers[i] = i * fold.rows.rows() / std::ssize(numbers);
  return row_distances(fold.verifier, gather_rows(fold.rows, numbers), kSerial);
}

}  // namespace

Population population_of_columns(const TuningSample& sample) {
  Population population;
  const Index columns = sample.rows.cols();
  population.least = population.most = Vector::Zero(columns);
  // The model ignores these. They have so few cells that a range would give those away.
  const std::vector<Index> ignored = sample.coverage.unlearnable();
  std::vector<ValueRange> limits(columns);
  ValueRange widest{.low = INFINITY, .high = -INFINITY};
  for (Index j = 0; j < columns; ++j) {
    const ColumnProfile& column = sample.profiles[j];
    if (column.count == 0 || std::ranges::binary_search(ignored, j)) continue;
    population.least[j] = column.range().low;
    population.most[j] = column.range().high;
    // No training value is far, however long its column's tail.
    ValueRange far = column.range().far_limits();
    if (const ValueRange own = column.limits()[static_cast<int>(Farness::outlier)];
        std::isfinite(own.width()))
      limits[j] = far = hull_of(far, own);
    widest = hull_of(widest, far);
  }
  // A column that has not shown its spread, such as a nearly dead pixel, takes the widest limits of all.
  population.lower_limits = population.upper_limits = Vector(columns);
  for (Index j = 0; j < columns; ++j) {
    const bool is_settled = std::isfinite(limits[j].width()) || std::ranges::binary_search(ignored, j);
    const ValueRange& own = is_settled ? limits[j] : widest;
    population.lower_limits[j] = own.low;
    population.upper_limits[j] = own.high;
  }
  return population;
}

Population held_out_population(std::span<const HeldOutFold> folds, const TuningSample& sample,
                               const Execution& execution) {
  std::vector<std::vector<Distance>> by_fold(folds.size());
  parallel_for(execution, std::ssize(folds), [&](Index k, int) {
    const Matrix& own = folds[k].rows;
    by_fold[k] =
        any_not_finite(own.data(), own.size()) ? distances_with_gaps(folds[k]) : complete_distances(folds[k]);
  });
  std::vector<Distance> all;
  for (const std::vector<Distance>& part : by_fold) all.insert(all.end(), part.begin(), part.end());
  Population population = population_of_columns(sample);
  // The test of one source needs no distances of pairs, so those stay empty.
  population.rows = DistanceDistribution::of(std::move(all));
  return population;
}

}  // namespace lingauss
