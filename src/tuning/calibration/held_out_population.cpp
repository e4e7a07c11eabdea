#include "tuning/calibration/held_out_population.h"

#include <cmath>
#include <limits>

#include "base/checks.h"
#include "base/parallel.h"
#include "identity/sets/gap_patterns.h"
#include "verifier/scoring/distances.h"

namespace lingauss {
namespace {

struct FoldDistances {
  std::vector<Distance> rows;
  std::vector<Distance> pairs;
};

FoldDistances complete_distances(const HeldOutFold& fold) {
  const Matrix& u = fold.transformed;
  const Vector weights = (1 + fold.verifier.model().parameters().between_variances.array()).inverse();
  const auto freedom = static_cast<double>(u.cols());
  FoldDistances distances;
  for (Index i = 0; i < u.rows(); ++i) distances.rows.push_back({u.row(i).cwiseAbs2().dot(weights), freedom});
  for (const auto [a, b] : std::span(fold.trials).first(fold.targets))
    distances.pairs.push_back({(u.row(a) - u.row(b)).squaredNorm() / 2, freedom});
  return distances;
}

/// A distance with gaps costs their square, so only some are measured.
FoldDistances distances_with_gaps(const HeldOutFold& fold) {
  constexpr double kMostWork = 2e7;  // Multiply-adds.
  constexpr double kLeast = 20;
  const JointBayesian& model = fold.verifier.model();
  // Columns that the stages add are lost with any other.
  const double gaps =
      1 + static_cast<double>(fold.rows.array().isNaN().count()) / static_cast<double>(fold.rows.rows()) +
      static_cast<double>(std::max<Index>(0, model.columns() - fold.rows.cols()));
  const double work =
      (4 * gaps * gaps + static_cast<double>(model.columns())) * static_cast<double>(model.directions());
  const auto most = static_cast<Index>(std::max(kLeast, kMostWork / work));

  std::vector<Index> numbers(std::min(most, fold.rows.rows()));
  for (Index i = 0; i < std::ssize(numbers); ++i) numbers[i] = i * fold.rows.rows() / std::ssize(numbers);
  FoldDistances distances{row_distances(fold.verifier, gather_rows(fold.rows, numbers), kSerial)};
  numbers.clear();
  std::vector<Trial> pairs(std::min(most, fold.targets));
  for (Index i = 0; i < std::ssize(pairs); ++i) {
    const auto [a, b] = fold.trials[i * fold.targets / std::ssize(pairs)];
    numbers.insert(numbers.end(), {a, b});
    pairs[i] = {2 * i, 2 * i + 1};
  }
  distances.pairs = pair_distances(fold.verifier, gather_rows(fold.rows, numbers), pairs, kSerial);
  return distances;
}

void find_ranges(std::span<const HeldOutFold> folds, Population& population) {
  // A limit lies this many times further out than the column reached from its mean on that side: some 30
  // deviations of a normal column. A long tail moves its own limit only.
  constexpr double kReaches = 10;
  // A column with fewer values than this off its least, such as a nearly dead pixel, has not shown its range.
  constexpr double kLeastValues = 20;
  constexpr double kNoLimit = std::numeric_limits<double>::infinity();
  using Row = Eigen::Array<double, 1, Eigen::Dynamic>;
  const Index columns = folds[0].rows.cols();
  Row least = Row::Constant(columns, kNoLimit);
  Row most = -least;
  Row sums = Row::Zero(columns);
  Row counts = sums;
  Row inside = sums;
  double least_length = kNoLimit;
  const auto for_each_cell = [&](const auto& visit) {
    for (const HeldOutFold& fold : folds) {
      for (Index i = 0; i < fold.rows.rows(); ++i) {
        for (Index j = 0; j < columns; ++j) {
          if (!std::isnan(fold.rows(i, j))) visit(j, fold.rows(i, j));
        }
      }
    }
  };
  for_each_cell([&](Index j, double value) {
    least[j] = std::min(least[j], value);
    most[j] = std::max(most[j], value);
    sums[j] += value;
    counts[j] += 1;
  });
  for_each_cell([&](Index j, double value) { inside[j] += value > least[j] ? 1 : 0; });
  for (const HeldOutFold& fold : folds) {
    for (Index i = 0; i < fold.rows.rows(); ++i)
      least_length = std::fmin(least_length, fold.rows.row(i).norm());
  }
  population.least_length = std::isinf(least_length) ? 0 : least_length;
  population.least = (counts > 0).select(least, 0).transpose();
  population.most = (counts > 0).select(most, 0).transpose();

  const Row means = sums / counts;
  const Row lower = least - (kReaches * (means - least)).max(most - least);
  const Row upper = most + (kReaches * (most - means)).max(most - least);
  // Such a column takes the widest limits of all.
  const double lowest = (counts > 0).select(lower, kNoLimit).minCoeff();
  const double highest = (counts > 0).select(upper, -kNoLimit).maxCoeff();
  population.lower_limits = (inside >= kLeastValues).select(lower, lowest).transpose();
  population.upper_limits = (inside >= kLeastValues).select(upper, highest).transpose();
}

}  // namespace

Population held_out_population(std::span<const HeldOutFold> folds, const Execution& execution) {
  std::vector<FoldDistances> by_fold(folds.size());
  parallel_for(execution, std::ssize(folds), [&](Index k, int) {
    const Matrix& own = folds[k].rows;
    by_fold[k] =
        any_not_finite(own.data(), own.size()) ? distances_with_gaps(folds[k]) : complete_distances(folds[k]);
  });
  FoldDistances all;
  for (const FoldDistances& part : by_fold) {
    all.rows.insert(all.rows.end(), part.rows.begin(), part.rows.end());
    all.pairs.insert(all.pairs.end(), part.pairs.begin(), part.pairs.end());
  }
  Population population{.rows = DistanceDistribution::of(std::move(all.rows)),
                        .pairs = DistanceDistribution::of(std::move(all.pairs))};
  find_ranges(folds, population);
  return population;
}

}  // namespace lingauss
