#include "latent/fit/units.h"

#include <algorithm>
#include <cmath>
#include <iomanip>

#include "latent/fit/em.h"
#include "latent/fit/rank.h"

namespace lingauss {
namespace {

/// Among public tables, pixels, ratings, embeddings and shares stayed under it, and mixed units began at 14.
constexpr double kUnitRatio = 10;

/// The columns whose deviation tells of their unit. That of one which nearly always holds one value, such as
/// a pixel at an image's edge, does not. Neither does that of a few cells.
std::vector<Index> columns_with_a_scale(const ColumnMoments& moments, const Matrix& sample) {
  constexpr double kLeastCells = 10;
  constexpr double kNearlyAlways = 0.9;
  const double least_cells = std::min(kLeastCells, static_cast<double>(sample.rows()) / 2);
  Eigen::ArrayXd cells = Eigen::ArrayXd::Zero(sample.cols());
  Eigen::ArrayXd lowest = cells;
  Eigen::ArrayXd highest = cells;
  for (Index i = 0; i < sample.rows(); ++i) {
    const auto row = sample.row(i).transpose().array();
    cells += (!row.isNaN()).cast<double>();
    lowest += (row == moments.lowest.array()).cast<double>();
    highest += (row == moments.highest.array()).cast<double>();
  }
  std::vector<Index> columns;
  for (Index j = 0; j < sample.cols(); ++j) {
    if (cells[j] >= least_cells && moments.squares[j] > 0 &&
        std::max(lowest[j], highest[j]) <= kNearlyAlways * cells[j])
      columns.push_back(j);
  }
  return columns;
}

/// Over the rows that have both columns, or 0.
double squared_correlation(const Matrix& sample, Index one, Index other) {
  const Eigen::ArrayXd sum = sample.col(one) + sample.col(other);
  const auto centred = [&](Index j) -> Vector {
    const double mean =
        sum.isNaN().select(0, sample.col(j).array()).sum() / (!sum.isNaN()).cast<double>().sum();
    return sum.isNaN().select(0, sample.col(j).array() - mean);
  };
  const double square = std::pow(centred(one).stableNormalized().dot(centred(other).stableNormalized()), 2);
  return std::isfinite(square) ? square : 0;
}

/// On a curve or in an image, the scale never leaps from one column to the next, and neighbours are more
/// alike than distant columns are.
bool are_points_of_a_curve(const Matrix& sample, const std::vector<Index>& columns,
                           const Vector& deviations) {
  constexpr Index kLeastPoints = 20;
  constexpr Index kMostPairs = 256;
  constexpr double kStandardErrors = 3;
  const Index size = std::ssize(columns);
  if (size < kLeastPoints) return false;
  for (Index k = 1; k < size; ++k) {
    if (std::abs(std::log(deviations[columns[k]] / deviations[columns[k - 1]])) >= std::log(kUnitRatio))
      return false;
  }
  Eigen::ArrayXd gains(std::min(size - 1, kMostPairs));
  for (Index pair = 0; pair < gains.size(); ++pair) {
    const Index k = pair * (size - 1) / gains.size();
    gains[pair] = squared_correlation(sample, columns[k], columns[k + 1]) -
                  squared_correlation(sample, columns[k], columns[(k + size / 2) % size]);
  }
  return gains.sum() > kStandardErrors * std::sqrt((gains - gains.mean()).square().sum());
}

/// Some hundred rows of the largest columns, and of others of every size. It may have no columns.
Matrix corner_of(const Matrix& sample, std::vector<Index> columns, const Vector& deviations) {
  constexpr Index kMostColumns = 48;
  constexpr Index kLargestColumns = 12;
  constexpr Index kAmpleCells = 200;
  constexpr Index kLeastCells = 20;
  const Index observed = std::max<Index>(sample.size() - sample.array().isNaN().count(), 1);
  const Index rows = std::min(sample.rows(), kAmpleCells * sample.size() / observed);
  std::erase_if(columns, [&](Index j) {
    const auto cells = sample.col(j).head(rows);
    return rows - cells.array().isNaN().count() < std::min(kLeastCells, rows / 2 + 1) ||
           cells.minCoeff<Eigen::PropagateNumbers>() == cells.maxCoeff<Eigen::PropagateNumbers>();
  });
  std::ranges::stable_sort(columns, std::greater(), [&](Index j) { return deviations[j]; });
  const Index spare = std::max<Index>(std::ssize(columns) - kMostColumns, 0);
  Matrix corner(rows, std::ssize(columns) - spare);
  for (Index k = 0; k < corner.cols(); ++k) {
    const Index skipped =
        spare * std::max<Index>(k + 1 - kLargestColumns, 0) / (kMostColumns - kLargestColumns);
    corner.col(k) = sample.col(columns[k + skipped]).head(rows);
  }
  return corner;
}

/// Whether PPCA fits the columns better as they are than standardised, without giving a large one a component
/// of its own. They then differ in their loadings, and not in their units.
bool share_their_noise(const Matrix& corner, const Execution& execution) {
  constexpr double kRoughTolerance = 1e-3;
  constexpr int kRoughSteps = 20;
  constexpr double kMostLeverage =
      0.9;                              // The other columns then predict it to three deviations of the noise.
  constexpr double kNegligible = 0.01;  // Of the smallest column's variance.
  constexpr Index kLeastColumns = 8;    // With fewer, nearly any covariance has a model with one noise.
  if (corner.cols() < 2) return false;
  const Dataset data(corner);
  const Execution quiet{.threads = execution.threads};
  LatentTable scaled(data, {.standardize = true}, quiet);
  LatentTable unscaled(data, {.standardize = false}, quiet);
  const RankGuess guess = guess_rank(scaled, 0);
  const Index rank =
      std::min({guess.rank + 1, scaled.most_components() / 2, highest_supported_rank(scaled, guess)});
  const auto fit = [&](LatentTable& table) {
    return fit_by_em(table, spectral_start(table, rank, NoiseModel::shared, 0), NoiseModel::shared,
                     {kRoughTolerance * table.cells(), kRoughSteps});
  };
  const LatentEstimate plain = fit(unscaled);
  const double leverage = rank > 0 ? complete_leverages(plain.factors.whitened_loadings()).maxCoeff() : 0;
  if (plain.factors.noise[0] < kNegligible * (1 - leverage) * unscaled.variances().minCoeff()) return true;
  // Each column's scale is one more parameter, at Akaike's price.
  return corner.cols() >= kLeastColumns && leverage < kMostLeverage &&
         plain.log_likelihood + unscaled.log_jacobian() >
             fit(scaled).log_likelihood + scaled.log_jacobian() - static_cast<double>(corner.cols());
}

}  // namespace

Message different_units(const Dataset& data, const ColumnMoments& moments, const Matrix& sample,
                        const Execution& execution) {
  constexpr Index kLeastRows = 10;
  const Vector deviations = moments.squares.cwiseQuotient(moments.counts).cwiseSqrt();
  Index largest = 0;
  const double most = deviations.maxCoeff(&largest);
  // The sample of an extremely wide table may be too short to judge by.
  if (sample.rows() < std::min(moments.rows, kLeastRows) || most < kUnitRatio * deviations.minCoeff())
    return {};
  const std::vector<Index> columns = columns_with_a_scale(moments, sample);
  if (columns.empty()) return {};
  const Index smallest = std::ranges::min(columns, {}, [&](Index j) { return deviations[j]; });
  if (most < kUnitRatio * deviations[smallest] || are_points_of_a_curve(sample, columns, deviations) ||
      share_their_noise(corner_of(sample, columns, deviations), execution))
    return {};
  return message("the standard deviation of ", data.describe_column(largest), " is ", std::setprecision(3),
                 most / deviations[smallest], " times that of ", data.describe_column(smallest));
}

}  // namespace lingauss
