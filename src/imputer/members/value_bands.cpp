#include "imputer/members/value_bands.h"

#include <array>
#include <numeric>
#include <random>
#include <utility>

#include "linalg/packed.h"
#include "linalg/products.h"
#include "math/warp.h"
#include "math/weights.h"
#include "table/profile.h"

namespace lingauss {
namespace {

constexpr Index kMostBands = 16;
/// Leaving a cell out divides its residual by 1 - leverage. With gaps that is rough, so it has a limit.
constexpr double kMostLeverage = 0.75;

Index first_level(const Imputer::Parameters& table, Index column) {
  return column == 0 ? 0 : table.level_ends[column - 1];
}

/// A value that many cells share is a level by itself, and the others are cut into runs.
std::vector<Eigen::Vector3d> levels_of(const ColumnProfile& profile) {
  constexpr Index kMostSingleValues = 32;
  constexpr Index kCellsForEachOther = 100;
  constexpr Index kLeastMass = 5;
  constexpr Index kOneInOfMass = 40;
  constexpr Index kRuns = 12;
  const std::vector<double>& sorted = profile.sorted;
  const Index cells = std::ssize(sorted);
  std::vector<Eigen::Vector3d> levels;
  std::vector<ValueCount> repeated = profile.repeated();
  Index others = cells;
  for (const ValueCount value : repeated) others -= value.count;
  if (repeated.size() > 1 && std::ssize(repeated) <= kMostSingleValues &&
      others * kCellsForEachOther <= cells) {
    std::ranges::sort(repeated, {}, &ValueCount::value);
    for (const ValueCount value : repeated) levels.emplace_back(Eigen::Vector3d::Constant(value.value));
    return levels;
  }
  const Index mass = std::max(kLeastMass, cells / kOneInOfMass);
  if (profile.ends.size() < 2 || std::max(profile.ends.front().count, profile.ends.back().count) < mass)
    return levels;
  const auto end_of_ties = [&](Index i) {
    return std::ranges::upper_bound(sorted, sorted[i]) - sorted.begin();
  };
  Index spread = cells;
  for (const ValueCount value : repeated) spread -= value.count >= mass ? value.count : 0;
  const Index run = std::max(kLeastMass, spread / kRuns);
  for (Index first = 0, end = 0; first < cells; first = end) {
    end = end_of_ties(first);
    if (end - first < mass) {
      while (end < cells && end - first < run && end_of_ties(end) - end < mass) end = end_of_ties(end);
    }
    const double mean = Eigen::Map<const Vector>(&sorted[first], end - first).mean();
    levels.emplace_back(sorted[first], std::clamp(mean, sorted[first], sorted[end - 1]), sorted[end - 1]);
  }
  return levels;
}

struct PredictedCell {
  double mean;
  double weight;
  Index level;
};

/// Each row of `bands` gets where it starts, and then the levels' shares. Bands are even in the sum of rank
/// and mean, so that both the bulk and a few cells far from it get some.
void count_column(const std::vector<PredictedCell>& cells, View<double> bands) {
  constexpr Index kBins = 1024;
  constexpr Index kLeastCells = 10;  // As many as mice has donors, and then as many again.
  const auto [low, high] = std::ranges::minmax(cells, {}, &PredictedCell::mean);
  const double scale = high.mean > low.mean ? (kBins - 1) / (high.mean - low.mean) : 0;
  const auto bin_of = [&, least = low.mean](double mean) {
    return static_cast<Index>((mean - least) * scale);
  };
  std::array<Index, kBins> counts{};
  for (const PredictedCell& cell : cells) ++counts[bin_of(cell.mean)];
  std::array<Index, kBins> band_of{};
  const Index total = std::ssize(cells);
  bands.setZero();
  Index band = 0;
  for (Index bin = 0, passed = 0, own = 0, last = 0; bin < kBins; ++bin) {
    const Index stretch = kMostBands * (passed * kBins + bin * total) / (2 * kBins * total);
    if (stretch > last && own >= kLeastCells && total - passed >= kLeastCells) {
      bands(++band, 0) = low.mean + static_cast<double>(bin) / scale;
      own = 0;
      last = stretch;
    }
    band_of[bin] = band;
    own += counts[bin];
    passed += counts[bin];
  }
  for (const auto [mean, weight, level] : cells) bands(band_of[bin_of(mean)], 1 + level) += weight;
  for (auto shares : bands.topRightCorner(band + 1, bands.cols() - 1).rowwise()) shares /= shares.sum();
  for (Index b = band + 1; b < kMostBands; ++b) bands.row(b) = bands.row(band);
}

}  // namespace

void choose_levels(const BoundedRows& rows, Imputer::Parameters& table) {
  const std::vector<ColumnProfile> profiles = profile_columns(rows.values, kSerial, rows.values.rows());
  std::vector<Eigen::Vector3d> levels;
  for (Index first = 0, end = 0; first < std::ssize(table.sources); first = end) {
    end = end_of_source(table, first);
    const Index j = table.sources[first];
    if (table.categories[first] >= 0) {
      if (end - first == 1) levels.insert(levels.end(), {Eigen::Vector3d::Zero(), Eigen::Vector3d::Ones()});
    } else if (!rows.has_limits_in(
                   j)) {  // The observed cells of a censored column are not all that it holds.
      std::ranges::copy(levels_of(profiles[j]), std::back_inserter(levels));
    }
    table.level_ends.resize(end, std::ssize(levels));
  }
  if (levels.empty()) table.level_ends.clear();
  table.levels.resize(levels.empty() ? 0 : 3, std::ssize(levels));
  for (Index l = 0; l < table.levels.cols(); ++l) table.levels.col(l) = levels[l];
}

Matrix means_given_the_rest(const ImputerMember& mixture, const MixturePrecisions& precisions,
                            const GappyRows& rows, const ClusterRows& clusters, const Vector& weights,
                            std::uint64_t seed) {
  const Matrix& coded = rows.bounded().values;
  const Index size = coded.cols();
  Matrix means(weights.size(), size);
  RowBits bits(seed, 1);
  ClusterPosteriors posteriors(precisions, rows);
  for (Index k = 0; k < precisions.clusters(); ++k) {
    const Eigen::Array<double, 1, Eigen::Dynamic> variances =
        precisions.precision(k).diagonal().cwiseInverse();
    Eigen::Array<double, 1, Eigen::Dynamic> leverages;
    // E[y_j | the rest] = y_j - (P (y - mean))_j / P_jj
    posteriors.for_each(k, clusters[k], ClusterPosteriors::Want::means, [&] {
      const std::span chosen = posteriors.chosen();
      // The fit saw the row with its gaps at their means.
      const Matrix& fitted = posteriors.find_slopes();
      for (Index i = 0; i < std::ssize(chosen); ++i) {
        const auto slopes = fitted.row(i).head(size).array();
        const double distance = 1 + fitted.row(i).dot(posteriors.filled().row(i));
        const double share = weights[chosen[i]] / (mixture.cluster_rows[k] + mixture.shrinkage);
        leverages = (share * (distance - slopes.square() * variances)).min(kMostLeverage);
        means.row(chosen[i]) =
            coded.row(chosen[i]).array() - slopes * variances * leverages / (1 - leverages);
      }
      posteriors.draw(bits);
      const Matrix& drawn = posteriors.find_slopes();
      for (Index i = 0; i < std::ssize(chosen); ++i)
        means.row(chosen[i]).array() -= drawn.row(i).head(size).array() * variances;
    });
  }
  return means;
}

Matrix means_given_the_rest(const LowRankGaussian& model, const BoundedRows& coded,
                            const Execution& execution) {
  constexpr Index kParts = 4;  // A wide row says nearly as much with a quarter of it hidden.
  // With u = [z; 1], a cell's leverage is u'U u, where U is its column's uncertainty.
  const Matrix& uncertainty = model.parameters().uncertainty;
  const Index rank = model.rank();
  Matrix latent = Matrix::Ones(coded.values.rows(), rank + 1);
  latent.leftCols(rank) = model.transform(coded.cells(), execution);
  Matrix squares(latent.rows(), triangle(rank + 1));
  for (Index a = 0; a <= rank; ++a) {
    squares.middleCols(triangle(a), a + 1) = 2 * latent.col(a).asDiagonal() * latent.leftCols(a + 1);
    squares.col(triangle(a) + a) /= 2;
  }
  const Matrix leverages = multiply(squares, uncertainty.leftCols(squares.cols()).transpose(), execution);

  Matrix means(coded.values.rows(), coded.values.cols());
  for (Index part = 0; part < std::min(kParts, means.cols()); ++part) {
    const auto columns = Eigen::seq(part, Eigen::last, kParts);
    BoundedRows hidden = coded;
    hidden.values(Eigen::all, columns).setConstant(std::nan(""));
    means(Eigen::all, columns) = model.impute(hidden.cells(), false, execution).values(Eigen::all, columns);
  }
  return coded.values.array() - (coded.values - means).array() / (1 - leverages.array().min(kMostLeverage));
}

Matrix count_bands(const Imputer::Parameters& table, const ColumnCoding& coding, const Matrix& coded,
                   const Matrix& means, const Vector& weights, const std::vector<bool>& is_wanted) {
  Matrix bands = Matrix::Constant(kMostBands, coded.cols() + table.levels.cols(), std::nan(""));
  std::vector<PredictedCell> cells;
  std::vector<double> edges;
  for (Index k = 0; k < coded.cols(); ++k) {
    const Index first = first_level(table, k);
    const Index count = table.level_ends[k] - first;
    if (count == 0 || !is_wanted[k]) continue;
    const ColumnMap map(coding, k);
    edges.clear();
    for (Index l = first + 1; l < first + count; ++l)
      edges.push_back(map.forward_observed(std::midpoint(table.levels(2, l - 1), table.levels(0, l))));
    cells.clear();
    for (Index i = 0; i < means.rows(); ++i) {
      if (std::isnan(coded(i, k)) || !std::isfinite(means(i, k))) continue;
      cells.push_back({.mean = means(i, k), .weight = weights[i], .level = count_up_to(edges, coded(i, k))});
    }
    if (!cells.empty()) count_column(cells, bands.middleCols(k + first, 1 + count));
  }
  return bands;
}

bool has_bands(const Imputer::Parameters& table, const ImputerMember& replicate, Index column) {
  return replicate.bands.size() > 0 && table.level_ends[column] > first_level(table, column) &&
         !std::isnan(replicate.bands(0, column + first_level(table, column)));
}

double draw_from_bands(const Imputer::Parameters& table, const ImputerMember& replicate, Index column,
                       double mean, RowBits& bits) {
  const Index first = first_level(table, column);
  const auto starts = replicate.bands.col(column + first);
  Index band = 0;
  while (band + 1 < starts.size() && starts[band + 1] <= mean) ++band;
  const auto shares = replicate.bands.row(band).segment(column + first + 1, table.level_ends[column] - first);
  const auto level = table.levels.col(first + draw_place(shares, bits));
  if (!(level[1] > level[0])) return level[0];
  // u^p has the mean 1 / (p + 1), which is made the level's own.
  return std::lerp(
      level[0], level[2],
      std::pow(std::generate_canonical<double, 53>(bits), (level[2] - level[1]) / (level[1] - level[0])));
}

}  // namespace lingauss
