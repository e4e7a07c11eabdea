#include "tuning/cosine_clusters.h"

#include <cmath>
#include <set>
#include <utility>

#include "base/checks.h"
#include "base/random.h"
#include "clustering/merger.h"
#include "identity/sets/gap_patterns.h"
#include "linalg/decompositions.h"
#include "linalg/products.h"
#include "table/column_moments.h"
#include "verifier/scoring/row_order.h"
#include "verifier/scoring/sets.h"

namespace lingauss {
namespace {

/// In a sample of this many, a third of the rows of 10,000 identities among 100,000 rows still have a mate.
constexpr Index kMostSampleRows = 4096;
/// Of a larger collection, so many of those are another's nearest neighbour, lest no row have a mate. With
/// more, the pairs of one burst of photographs could outweigh the identities.
constexpr Index kNeighboursInSample = 512;

/// Rows as vectors of length 1, or 0 for a row at the centre.
class Directions {
 public:
  /// The columns are standardised by the rows of `sample`.
  Directions(const Matrix& sample, Random& random, const Execution& execution) {
    ColumnMomentsPass pass(0);
    Dataset(sample).run(pass, execution);
    const ColumnMoments moments = pass.take();
    const auto varies = moments.squares.array() > 0;
    centre_ = varies.select(moments.origins + moments.means, 0);
    scales_ = varies.select((moments.counts.array() / moments.squares.array()).sqrt(), 0);
    // Random axes keep cosines to about 1 / sqrt(their number).
    constexpr Index kMostAxes = 768;
    if (sample.cols() > kMostAxes) axes_ = standard_normal(sample.cols(), kMostAxes, random);
  }

  /// A gap stands at its column's mean.
  [[nodiscard]] MatrixOf<float> of(Matrix rows, const Execution& execution) const {
    rows = (rows.rowwise() - centre_.transpose()) * scales_.asDiagonal();
    rows = rows.array().isNaN().select(0, rows);
    return unit_rows(axes_.size() > 0 ? multiply(rows, axes_, execution) : std::move(rows));
  }

  static MatrixOf<float> unit_rows(Matrix rows) {
    for (Index i = 0; i < rows.rows(); ++i) rows.row(i).normalize();
    return rows.cast<float>();
  }

 private:
  Vector centre_;
  Vector scales_;
  Matrix axes_;
};

/// Between rows of one length, its score is a line in their cosine.
Verifier cosine_model(Index width) {
  const JointBayesian model = JointBayesian::from_projection(
      Vector::Zero(width), Matrix::Identity(width, width) * std::sqrt(2.0 * width), Vector::Ones(width));
  return model.with_record({.zeros = ZeroRows::failed});
}

/// The row of `rows` that is nearest to each of `probes`, but for that probe and its copies.
std::vector<Index> nearest_rows(Rows rows, std::span<const Index> distinct, const MatrixOf<float>& probes,
                                const Directions& directions, const Execution& execution) {
  const Verifier cosine = cosine_model(probes.cols());
  Sets all(cosine, Precision::float32);
  const Index block = tile_count(Index{1} << 20, rows.cols());
  for (Index first = 0; first < std::ssize(distinct); first += block) {
    const auto numbers = distinct.subspan(first, std::min(block, std::ssize(distinct) - first));
    all.add(directions.of(gather_rows(rows, numbers), execution), {}, {}, execution);
  }
  const Matches matches = search(all, Sets(cosine, probes, {}, execution), 2, execution);
  std::vector<Index> nearest;
  for (const Index place : matches.indices.col(1)) {
    if (place >= 0) nearest.push_back(distinct[place]);
  }
  return nearest;
}

class CosineTree {
 public:
  CosineTree(const MatrixOf<float>& directions, const Execution& execution) : rows_(directions.rows()) {
    const Sets sets(cosine_model(directions.cols()), directions, {}, execution);
    Merger merger(sets.verifier().model(), sets.state().sets, {.is_average = true}, execution);
    merger.admit(rows_);
    merger.merge_down_to(kNoFloor);
    merges_ = merger.merges();
    std::ranges::stable_sort(merges_, std::greater(), &Merge::height);
  }

  /// Each row's cluster, by the number of a row.
  [[nodiscard]] std::vector<Index> cut(Index clusters) const {
    DisjointSets sets(rows_);
    for (const Merge& merge : std::span(merges_).first(std::min(rows_ - clusters, std::ssize(merges_))))
      sets.join(merge.kept, merge.absorbed);
    std::vector<Index> names(rows_);
    for (Index row = 0; row < rows_; ++row) names[row] = sets.find(row);
    return names;
  }

 private:
  Index rows_;
  std::vector<Merge> merges_;
};

/// The numbers of clusters to try. The clusters, and later the merges that are left, change by a tenth.
std::vector<Index> cut_sizes(Index rows) {
  constexpr Index kSteps = 10;
  const Index least_merges = tile_count(rows, 2 * kSteps);
  std::vector<Index> sizes;
  for (Index size = 2; size <= rows - least_merges; size += tile_count(std::min(size, rows - size), kSteps))
    sizes.push_back(size);
  return sizes;
}

/// Gaussian rows with the covariance of `directions`, in its own axes.
MatrixOf<float> draws_like(const MatrixOf<float>& directions, Random& random, const Execution& execution) {
  const Vector values = symmetric_eigenvalues(gram(Matrix(directions.cast<double>()), execution));
  return Directions::unit_rows(standard_normal(directions.rows(), values.size(), random) *
                               values.cwiseMax(0).cwiseSqrt().asDiagonal());
}

}  // namespace

// A row's silhouette is (b - a) / max(a, b). Here a is its mean distance, 1 - cosine, from the others of its
// cluster, and b is that from the nearest other cluster.
CosineClusters::Figures CosineClusters::figures_of(const MatrixOf<float>& directions,
                                                   std::span<const Index> names, const Execution& execution) {
  // The sample's order is random, and so many rows fix the mean to about 0.007.
  constexpr Index kMostRows = 768;
  const std::vector<Index> labels = numbered_by_appearance(names);
  const Index clusters = std::ranges::max(labels) + 1;
  MatrixOf<float> means = MatrixOf<float>::Zero(clusters, directions.cols());
  Eigen::VectorXf sizes = Eigen::VectorXf::Zero(clusters);
  for (Index row = 0; const Index label : labels) {
    means.row(label) += directions.row(row++);
    ++sizes[label];
  }
  means.array().colwise() /= sizes.array();
  std::vector<Index> rows;
  for (Index row = 0; row < directions.rows(); ++row) {
    if (sizes[labels[row]] > 1) rows.push_back(row);
  }
  Figures figures{.clusters = clusters,
                  .share = static_cast<double>(rows.size()) / static_cast<double>(labels.size())};
  if (rows.empty() || clusters < 2) return figures;
  const Index count = std::min(kMostRows, std::ssize(rows));
  rows.resize(count);
  MatrixOf<float> cosines =
      multiply(MatrixOf<float>(directions(rows, Eigen::all)), means.transpose(), execution);
  Eigen::ArrayXd a(count);
  Eigen::ArrayXd b(count);
  for (Index i = 0; i < count; ++i) {
    const Index own = labels[rows[i]];
    a[i] = (1 - std::exchange(cosines(i, own), -1.0F)) * sizes[own] / (sizes[own] - 1);
    b[i] = 1 - cosines.row(i).maxCoeff();
  }
  constexpr double kRounding = 1e-5;
  figures.silhouette = ((b - a) / a.max(b).max(kRounding)).mean();
  std::sort(b.begin(), b.end());
  double crossed = 0;
  for (const double distance : a)
    crossed += static_cast<double>(std::upper_bound(b.begin(), b.end(), distance) - b.begin());
  figures.overlap = crossed / static_cast<double>(count * count);
  return figures;
}

CosineClusters::CosineClusters(Rows rows, std::uint64_t seed, const Execution& execution) {
  for (Index row = 0; row < rows.rows(); ++row) count_gaps(rows, row, 0);  // It refuses infinity.
  const std::vector<std::size_t> hashes = row_hashes(rows, execution);
  std::vector<Index> distinct = order_by_hash(hashes);
  distinct.erase(std::ranges::unique(distinct, {}, [&](Index row) { return hashes[row]; }).begin(),
                 distinct.end());
  std::erase_if(distinct, [&](Index row) { return count_gaps(rows, row, 0) == rows.cols(); });
  constexpr Index kLeastRows = 4;  // Two identities of two.
  if (std::ssize(distinct) < kLeastRows)
    fail("without labels or a model, ", kLeastRows, " different samples are needed, and there are ",
         distinct.size());

  is_whole_ = std::ssize(distinct) <= kMostSampleRows;
  sample_.assign(distinct.begin(),
                 is_whole_ ? distinct.end() : distinct.begin() + kMostSampleRows - kNeighboursInSample);
  Random random(seed);
  const Directions directions(gather_rows(rows, sample_), random, execution);
  if (!is_whole_) {
    // They come last, so that a silhouette's first rows are not only those that were given a mate.
    const auto probes = std::span(sample_).last(kNeighboursInSample);
    std::set<Index> taken(sample_.begin(), sample_.end());
    for (const Index row : nearest_rows(rows, distinct, directions.of(gather_rows(rows, probes), execution),
                                        directions, execution)) {
      if (taken.insert(row).second) sample_.push_back(row);
    }
  }
  directions_ = directions.of(gather_rows(rows, sample_), execution);

  const MatrixOf<float> draws = draws_like(directions_, random, execution);
  const CosineTree tree(draws, execution);
  for (const Index clusters : cut_sizes(draws.rows()))
    by_chance_.push_back(figures_of(draws, tree.cut(clusters), execution));
}

const CosineClusters::Figures& CosineClusters::by_chance(Index clusters) const {
  return *std::ranges::min_element(by_chance_, {},
                                   [&](const Figures& cut) { return std::abs(cut.clusters - clusters); });
}

double CosineClusters::merit_of(const Figures& figures) const {
  // Rousseeuw gives a row that is alone 0, so that pairing strangers would pay. It gets what such pairs do.
  const double when_alone = by_chance(directions_.rows() / 2).silhouette;
  // A few broad clusters get a high silhouette from any direction of large variance, so that is taken off.
  double of_broad_clusters = by_chance_.front().silhouette;
  for (const Figures& chance : by_chance_) {
    if (chance.clusters <= figures.clusters)
      of_broad_clusters = std::min(of_broad_clusters, chance.silhouette);
  }
  return std::lerp(when_alone, figures.silhouette, figures.share) - of_broad_clusters;
}

std::vector<Index> CosineClusters::best_cut(Index least, const Execution& execution) const {
  const CosineTree tree(directions_, execution);
  double best_merit = -INFINITY;
  Index best = by_chance_.back().clusters;
  for (const Figures& chance : by_chance_) {
    if (is_whole_ && chance.clusters < least) continue;
    const double own = merit_of(figures_of(directions_, tree.cut(chance.clusters), execution));
    if (own <= best_merit) continue;
    best_merit = own;
    best = chance.clusters;
  }
  return numbered_by_appearance(tree.cut(best));
}

CosineClusters::Figures CosineClusters::figures_in_sample(std::span<const Index> labels,
                                                          const Execution& execution) const {
  std::vector<Index> own(sample_.size());
  std::ranges::transform(sample_, own.begin(), [&](Index row) { return labels[row]; });
  return figures_of(directions_, own, execution);
}

double CosineClusters::merit(std::span<const Index> labels, const Execution& execution) const {
  return merit_of(figures_in_sample(labels, execution));
}

Separation CosineClusters::separation(std::span<const Index> labels, const Execution& execution) const {
  const Figures own = figures_in_sample(labels, execution);
  // Among a few rows, chance may show no overlap at all.
  const double least = 1 / static_cast<double>(sample_.size());
  return {.silhouette = own.silhouette,
          .overlap = own.overlap / std::max(by_chance(own.clusters).overlap, least)};
}

}  // namespace lingauss
