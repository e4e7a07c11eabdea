#include "imputer/members/value_bands.h"

#include <array>
#include <numeric>
#include <random>
#include <utility>

#include "linalg/products.h"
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

/// Adds a draw with this packed covariance to a row's gaps. `lower` is room for its Cholesky factor.
void add_noise(std::span<const int> gaps, const double* covariance, RowBits& bits, std::vector<double>& lower,
               double* row) {
  const Index size = std::ssize(gaps);
  lower.resize(triangle(size) + size);
  double* noise = lower.data() + triangle(size);
  std::normal_distribution<double> normal;
  for (Index a = 0; a < size; ++a) {
    double* own = &lower[triangle(a)];
    noise[a] = normal(bits);
    for (Index b = 0; b <= a; ++b) {
      const double* other = &lower[triangle(b)];
      const double rest =
          *covariance++ - Eigen::Map<const Vector>(own, b).dot(Eigen::Map<const Vector>(other, b));
      own[b] = b == a ? std::sqrt(std::max(rest, 0.0)) : other[b] > 0 ? rest / other[b] : 0;
      row[gaps[a]] += own[b] * noise[b];
    }
  }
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

Matrix means_given_the_rest(const ImputerMember& mixture, TruncatedEStep& e_step, const Vector& weights,
                            std::uint64_t seed, const Execution& execution) {
  const MixturePrecisions precisions(mixture);
  const Matrix& coded = e_step.rows().values;
  Matrix means = Matrix::Constant(coded.rows(), coded.cols(), std::nan(""));
  RowBits bits(seed, 0);
  // A row takes the cluster whose share brings this below 0.
  Vector left(coded.rows());
  for (double& share : left) share = std::generate_canonical<double, 53>(bits);
  Matrix filled(MaskedTile::kMostRows, coded.cols());
  Matrix completed(MaskedTile::kMostRows, coded.cols());
  std::vector<Index> taken;
  std::vector<double> room;
  const auto use = [&](Index k, std::span<const Index> rows, const ClusterPosteriors& tile,
                       std::span<double> shares) {
    taken.clear();
    for (Index i = 0; i < std::ssize(rows); ++i) {
      const double before = std::exchange(left[rows[i]], left[rows[i]] - shares[i]);
      if (before < 0 || before >= shares[i]) continue;
      const GapSystems& systems = tile.centred().gaps();
      completed.row(std::ssize(taken)) = filled.row(std::ssize(taken)) = tile.centred().filled().row(i);
      if (!systems.gaps(i).empty())
        add_noise(systems.gaps(i), systems.inverse(i), bits, room, &completed(std::ssize(taken), 0));
      taken.push_back(rows[i]);
    }
    if (taken.empty()) return;
    // E[y_j | the rest] = y_j - (P (y - mean))_j / P_jj
    const Matrix& precision = precisions.precisions[k];
    const Matrix slopes = multiply(completed.topRows(std::ssize(taken)), precision);
    // The fit saw the row with its gaps at their means.
    const Matrix fitted_slopes = multiply(filled.topRows(std::ssize(taken)), precision);
    for (Index i = 0; i < std::ssize(taken); ++i) {
      const double distance = 1 + fitted_slopes.row(i).dot(filled.row(i));
      const double share = weights[taken[i]] / (mixture.cluster_rows[k] + mixture.shrinkage);
      for (Index j = 0; j < coded.cols(); ++j) {
        const double residual = fitted_slopes(i, j) / precision(j, j);
        const double leverage = std::min(share * (distance - residual * fitted_slopes(i, j)), kMostLeverage);
        means(taken[i], j) =
            coded(taken[i], j) - slopes(i, j) / precision(j, j) - residual * leverage / (1 - leverage);
      }
    }
  };
  e_step.run(precisions, use, execution);
  return means;
}

Matrix means_given_the_rest(const LowRankGaussian& model, const BoundedRows& coded,
                            const Execution& execution) {
  constexpr Index kParts = 4;  // A wide row says nearly as much with a quarter of it hidden.
  Matrix means(coded.values.rows(), coded.values.cols());
  for (Index part = 0; part < std::min(kParts, means.cols()); ++part) {
    const auto columns = Eigen::seq(part, Eigen::last, kParts);
    BoundedRows hidden = coded;
    hidden.values(Eigen::all, columns).setConstant(std::nan(""));
    // A cell's variance is its noise times about 1 + leverage.
    const Imputation<double> filled = model.impute(hidden.cells(), true, execution);
    for (Index k = part; k < means.cols(); k += kParts) {
      const Eigen::ArrayXd leverages =
          filled.deviations.col(k).array().square() / model.noise_variance()[k] - 1;
      means.col(k) = coded.values.col(k).array() - (coded.values.col(k) - filled.values.col(k)).array() /
                                                       (1 - leverages.min(kMostLeverage));
    }
  }
  return means;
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
    for (Index i = 0; i < coded.rows(); ++i) {
      if (std::isnan(coded(i, k)) || !std::isfinite(means(i, k))) continue;
      cells.push_back({.mean = means(i, k),
                       .weight = weights[i],
                       .level = std::ranges::upper_bound(edges, coded(i, k)) - edges.begin()});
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
