#include "base/row_bits.h"
#include "imputer/prepared.h"
#include "latent/model/model_rows.h"
#include "math/weights.h"

// Multiple imputation.

namespace lingauss {
namespace {

/// Draws the indicators from `first` on, whose means are taken for the categories' probabilities.
void draw_indicators(const std::vector<ColumnMap>& maps, Index first, View<double> coded, RowBits& bits) {
  const Index count = coded.cols();
  Vector shares(count + 1);
  for (Index k = 0; k < count; ++k) shares[k] = maps[first + k].inverse(coded(0, k));
  shares[count] = 1 - shares.head(count).sum();
  shares = shares.cwiseMax(0.0);
  const Index drawn = draw_place(shares, bits);
  for (Index k = 0; k < count; ++k) coded(0, k) = maps[first + k].forward(k == drawn ? 1 : 0);
}

/// Draws a row's gaps one after another, each given those before it.
class GapDrawer {
 public:
  GapDrawer(const Imputer::Parameters& table, const std::vector<ColumnMap>& maps, const BoundedRows& coded)
      : table_(&table), maps_(&maps), coded_(&coded) {}

  /// Writes the gaps of row i of the tile, which is `row` of the coded rows, to `out`.
  void draw(const MixturePrecisions& mixture, const MixturePosteriors& posteriors, Index i, Index row,
            RowBits& bits, double* out) {
    const Index k = draw_place(posteriors.responsibilities().row(i), bits);
    const GapPosteriors& cluster = posteriors.cluster(k).centred();
    const std::span gaps = cluster.gaps().gaps(i);
    const Index size = std::ssize(gaps);
    covariance_ = unpack_triangle(cluster.gaps().inverse(i), size);
    const Vector& centre = mixture.centrings[k].centre;
    row_ = cluster.filled().row(i) + centre.transpose();
    std::normal_distribution<double> normal;
    for (Index a = 0; a < size;) {
      const Index first = gaps[a];
      const Index count = end_of_source(*table_, first) - first;
      drawn_ = row_.middleCols(first, count);
      if (table_->categories[first] >= 0) {
        draw_indicators(*maps_, first, drawn_, bits);
      } else {
        const double deviation =
            std::max(table_->widening, 1.0) * std::sqrt(std::max(covariance_(a, a), 0.0));
        const double mean = drawn_(0, 0);
        const double floor = (*maps_)[first].coded_floor();
        drawn_(0, 0) += deviation * normal(bits);
        // Clamping would pile the draws up at the floor.
        if (drawn_(0, 0) < floor && deviation > 0)
          drawn_(0, 0) = TruncatedNormal{mean, deviation, floor}.draw(bits);
      }
      for (Index b = 0; b < count && a < size; ++b) settle(gaps, a++, drawn_(0, b));
    }
    if (coded_->has_limits()) respect_limits(mixture.precisions[k], centre, gaps, row, bits);
    for (const int j : gaps) out[j] = row_(0, j);
  }

 private:
  /// Conditions the later gaps on gap a having this value.
  void settle(std::span<const int> gaps, Index a, double value) {
    const double variance = covariance_(a, a);
    const Index later = std::ssize(gaps) - a - 1;
    for (Index b = a + 1; variance > 0 && b < std::ssize(gaps); ++b) {
      const double slope = covariance_(a, b) / variance;
      row_(0, gaps[b]) += slope * (value - row_(0, gaps[a]));
      covariance_.row(b).tail(later) -= slope * covariance_.row(a).tail(later);
    }
    row_(0, gaps[a]) = value;
  }

  /// Gibbs sampling, which turns a draw with the right two moments into one inside the limits.
  void respect_limits(const Matrix& precision, const Vector& centre, std::span<const int> gaps, Index row,
                      RowBits& bits) {
    constexpr int kSweeps = 3;
    for (int sweep = 0; sweep < kSweeps; ++sweep) {
      for (const int j : gaps) {
        if (!coded_->is_censored(row, j)) continue;
        // y_j | the rest ~ N(y_j - (P (y - mean))_j / P_jj, 1 / P_jj)
        const double mean =
            row_(0, j) - precision.row(j).dot(row_.row(0) - centre.transpose()) / precision(j, j);
        row_(0, j) = TruncatedNormal{mean, 1 / std::sqrt(precision(j, j)), coded_->lower(row, j),
                                     coded_->upper(row, j)}
                         .draw(bits);
      }
    }
  }

  const Imputer::Parameters* table_;
  const std::vector<ColumnMap>* maps_;
  const BoundedRows* coded_;
  Matrix covariance_;
  Matrix row_;
  Matrix drawn_;
};

/// The coded rows with their gaps drawn. `numbers` has each row's number in the whole table.
Matrix draw_from_mixture(const Imputer::Parameters& table, const std::vector<ColumnMap>& maps,
                         const MixturePrecisions& mixture, const BoundedRows& coded, std::uint64_t seed,
                         const std::vector<Index>& numbers) {
  Matrix drawn = coded.values;
  MixturePosteriors posteriors(drawn.cols());
  GapDrawer drawer(table, maps, coded);
  for (Index first = 0; first < drawn.rows(); first += MaskedTile::kMostRows) {
    const Index count = std::min(MaskedTile::kMostRows, drawn.rows() - first);
    posteriors.condition(mixture, coded, first, count, PackedSolver::Want::inverse);
    for (Index i = 0; i < count; ++i) {
      RowBits bits(seed, numbers[first + i]);
      drawer.draw(mixture, posteriors, i, first + i, bits, &drawn(first + i, 0));
    }
  }
  return drawn;
}

Matrix draw_from_low_rank(const Imputer::Parameters& table, const std::vector<ColumnMap>& maps,
                          const LowRankGaussian& model, const BoundedRows& coded, std::uint64_t seed,
                          const std::vector<Index>& numbers) {
  Matrix means = model.impute(coded.cells(), false, kSerial).values;
  Matrix drawn(means.rows(), means.cols());
  // The model numbers its rows in a run, and rows without gaps have been left out.
  for (Index first = 0, count = 1; first < drawn.rows(); first += count) {
    for (count = 1; first + count < drawn.rows() && numbers[first + count] == numbers[first] + count;)
      ++count;
    drawn.middleRows(first, count) =
        model.sample_missing(coded.cells().slice(first, count), 1, seed, numbers[first], kSerial);
  }
  for (Index i = 0; i < drawn.rows(); ++i) {
    RowBits bits(seed, numbers[i]);
    for (Index first = 0, end = 0; first < drawn.cols(); first = end) {
      end = end_of_source(table, first);
      if (table.categories[first] < 0) {
        drawn(i, first) = std::lerp(means(i, first), drawn(i, first), std::max(table.widening, 1.0));
        continue;
      }
      draw_indicators(maps, first, means.block(i, first, 1, end - first), bits);
      drawn.row(i).segment(first, end - first) = means.row(i).segment(first, end - first);
    }
  }
  return drawn;
}

}  // namespace

Matrix Imputer::sample_missing(const Cells& rows, Index draws, std::uint64_t seed, Index first_row,
                               const Execution& execution) const {
  if (draws < 1) fail("the number of draws is ", draws, "; it must be at least 1");
  const Parameters& table = parameters();
  Matrix result = result_matrix(draws, rows.rows(), columns(), text("a set of ", draws, " imputed tables"));
  const std::uint64_t first_replicate = RowBits(seed, -1)() >> 1U;
  prepared_->for_each(rows, 1, execution, [&](const Prepared::Tile& tile) {
    std::vector<Index> numbers = tile.gappy;
    for (Index& number : numbers) number += first_row + tile.first;
    for (Index draw = 0; draw < draws; ++draw) {
      auto values = result.middleRows(draw * rows.rows() + tile.first, tile.rows.values.rows());
      values = prepared_->with_defaults(tile.rows);
      if (numbers.empty()) continue;
      const std::size_t place = (first_replicate + draw) % table.replicates.size();
      const PreparedMember& model = prepared_->replicates[place];
      const std::vector<ColumnMap>& maps = prepared_->maps[table.replicates[place].coding];
      const BoundedRows& coded = tile.coded[table.replicates[place].coding];
      const std::uint64_t own_seed = RowBits(seed, draw)();
      Matrix drawn;
      if (model.mixture) drawn = draw_from_mixture(table, maps, *model.mixture, coded, own_seed, numbers);
      if (model.low_rank) drawn = draw_from_low_rank(table, maps, *model.low_rank, coded, own_seed, numbers);
      prepared_->for_each_gap(tile, [&](Index row, Index i, Index first, Index end) {
        for (Index k = first; k < end; ++k) drawn(row, k) = maps[k].inverse(drawn(row, k));
        const Index j = table.sources[first];
        values(i, j) = table.categories[first] >= 0
                           ? likeliest_category(table, first, end, &drawn(row, first))
                           : allowed_value(table, tile.rows, i, j, drawn(row, first));
      });
    }
  });
  return result;
}

}  // namespace lingauss
