#include "base/parallel.h"
#include "base/row_bits.h"
#include "imputer/filling/class_densities.h"
#include "imputer/filling/prepared.h"
#include "imputer/members/modelled_rows.h"
#include "imputer/members/value_bands.h"
#include "latent/model/model_rows.h"
#include "linalg/decompositions.h"
#include "math/weights.h"

// Multiple imputation.

namespace lingauss {
namespace {

/// A replicate, and the rows that it draws for.
struct DrawnRows {
  const Imputer::Parameters& table;
  const ImputerMember& replicate;
  const std::vector<ColumnMap>& maps;
  const BoundedRows& coded;
  std::uint64_t seed;
  /// Each row's number in the whole table.
  const std::vector<Index>& numbers;
};

/// The probabilities of the categories, with the commonest last, as the means of their indicators.
Vector shares_of_means(const std::vector<ColumnMap>& maps, Index first, const Vector& means) {
  const Index count = means.size();
  Vector shares(count + 1);
  for (Index k = 0; k < count; ++k) shares[k] = maps[first + k].inverse(means[k]);
  shares[count] = 1 - shares.head(count).sum();
  return shares.cwiseMax(0.0);
}

void draw_indicators(const Vector& shares, RowBits& bits, double* out) {
  const Index drawn = draw_place(shares, bits);
  for (Index k = 0; k + 1 < shares.size(); ++k) out[k] = k == drawn ? 1 : 0;
}

/// Draws a row's gaps one after another, each given those before it.
class GapDrawer {
 public:
  GapDrawer(const DrawnRows& rows, const MixturePrecisions& mixture)
      : rows_(&rows), coded_(&rows.coded), mixture_(&mixture) {}

  /// Writes the gaps of row i of cluster k's posteriors to `out` in the table's units.
  void draw(const ClusterPosteriors& posteriors, Index k, Index i, RowBits& bits, double* out) {
    const auto& [table, replicate, maps, coded, seed, numbers] = *rows_;
    const Index row = posteriors.chosen()[i];
    const std::span gaps = posteriors.gaps(i);
    const Index size = std::ssize(gaps);
    covariance_ = posteriors.covariance(i);
    row_ = posteriors.filled().row(i).head(coded.values.cols()) + mixture_->centre(k);
    std::normal_distribution<double> normal;
    for (Index a = 0; a < size;) {
      const Index first = gaps[a];
      const Index count = end_of_source(table, first) - first;
      const double mean = row_(0, first);
      if (has_bands(table, replicate, first) && !coded.is_censored(row, first)) {
        // The bands are of the mean given all the rest, which the later gaps still leave in doubt.
        const double doubt = std::max(covariance_(a, a) - 1 / mixture_->precision(k)(first, first), 0.0);
        out[first] = draw_from_bands(table, replicate, first, mean + std::sqrt(doubt) * normal(bits), bits);
        settle(gaps, a++, maps[first].forward_observed(out[first]));
      } else if (table.categories[first] >= 0) {
        draw_indicators(shares_of_categories(k, first, count, a), bits, out + first);
        for (Index j = first; j < first + count && a < size; ++j) settle(gaps, a++, maps[j].forward(out[j]));
      } else {
        const double deviation = std::max(table.widening, 1.0) * std::sqrt(std::max(covariance_(a, a), 0.0));
        const double floor = maps[first].coded_floor();
        double drawn = mean + deviation * normal(bits);
        // Clamping would pile the draws up at the floor.
        if (drawn < floor && deviation > 0) drawn = TruncatedNormal{mean, deviation, floor}.draw(bits);
        out[first] = maps[first].inverse(drawn);
        settle(gaps, a++, drawn);
      }
    }
    if (!coded.has_limits()) return;
    respect_limits(k, gaps, row, bits);
    for (const int j : gaps) {
      if (coded.is_censored(row, j)) out[j] = maps[j].inverse(row_(0, j));
    }
  }

 private:
  /// In cluster k, for the indicators that start at gap a.
  [[nodiscard]] Vector shares_of_categories(Index k, Index first, Index count, Index a) const {
    const Vector means = row_.row(0).segment(first, count);
    if (rows_->table.possible.empty()) return shares_of_means(rows_->maps, first, means);
    const ImputerMember& member = rows_->replicate;
    Matrix precision = covariance_.block(a, a, count, count);
    invert_positive_definite(precision);
    return CategoryShares(rows_->maps, first, member.means.row(k).segment(first, count),
                          member.covariances.block(k * row_.cols() + first, first, count, count))(means,
                                                                                                  precision);
  }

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
  void respect_limits(Index k, std::span<const int> gaps, Index row, RowBits& bits) {
    constexpr int kSweeps = 3;
    const auto precision = mixture_->precision(k);
    for (int sweep = 0; sweep < kSweeps; ++sweep) {
      for (const int j : gaps) {
        if (!coded_->is_censored(row, j)) continue;
        // y_j | the rest ~ N(y_j - (P (y - mean))_j / P_jj, 1 / P_jj)
        const double mean =
            row_(0, j) - precision.row(j).dot(row_.row(0) - mixture_->centre(k)) / precision(j, j);
        row_(0, j) = TruncatedNormal{mean, 1 / std::sqrt(precision(j, j)), coded_->lower(row, j),
                                     coded_->upper(row, j)}
                         .draw(bits);
      }
    }
  }

  const DrawnRows* rows_;
  const BoundedRows* coded_;
  const MixturePrecisions* mixture_;
  Matrix covariance_;
  Matrix row_;
};

// These two give the gaps' draws in the model's columns and the table's units.

Matrix draw_from_mixture(const DrawnRows& rows, const MixturePrecisions& mixture) {
  Matrix drawn = rows.coded.values;
  const GappyRows gappy(rows.coded);
  ClusterPosteriors posteriors(mixture, gappy);
  const std::span order = gappy.incomplete();
  Matrix shares = posteriors.log_shares(order);
  normalize_logarithms(shares);
  std::vector<RowBits> bits;
  bits.reserve(rows.numbers.size());
  for (const Index number : rows.numbers) bits.emplace_back(rows.seed, number);
  ClusterRows members(shares.cols());
  for (Index i = 0; i < shares.rows(); ++i)
    members[draw_place(shares.row(i), bits[order[i]])].push_back(order[i]);
  GapDrawer drawer(rows, mixture);
  for (Index k = 0; k < shares.cols(); ++k) {
    posteriors.for_each(k, members[k], ClusterPosteriors::Want::covariances, [&] {
      const std::span chosen = posteriors.chosen();
      for (Index i = 0; i < std::ssize(chosen); ++i)
        drawer.draw(posteriors, k, i, bits[chosen[i]], &drawn(chosen[i], 0));
    });
  }
  return drawn;
}

Matrix draw_from_low_rank(const DrawnRows& rows, const LowRankGaussian& model) {
  const auto& [table, replicate, maps, coded, seed, numbers] = rows;
  const Matrix means = model.impute(coded.cells(), false, kSerial).values;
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
      double& value = drawn(i, first);
      if (has_bands(table, replicate, first) && !coded.is_censored(i, first)) {
        value = draw_from_bands(table, replicate, first, means(i, first), bits);
      } else if (table.categories[first] >= 0) {
        draw_indicators(shares_of_means(maps, first, means.row(i).segment(first, end - first)), bits, &value);
      } else {
        value = maps[first].inverse(std::lerp(means(i, first), value, std::max(table.widening, 1.0)));
      }
    }
  }
  return drawn;
}

/// Draws the columns that have class densities again, given the rest of the `values`, which are filled.
void draw_classes(const DrawnRows& rows, const BoundedRows& gappy, const std::vector<Index>& places,
                  View<double> values) {
  const Imputer::Parameters& table = rows.table;
  for (const ClassDensities& classes : table.class_densities) {
    BoundedRows filled{values(places, Eigen::all)};
    hide_outliers(table, filled);
    const Matrix coded = encode(table, table.codings[classes.coding], filled).values;
    for (Index place = 0; place < coded.rows(); ++place) {
      if (!std::isnan(gappy.values(places[place], classes.column))) continue;
      RowBits bits(rows.seed + 1 + classes.column, rows.numbers[place]);
      values(places[place], classes.column) =
          static_cast<double>(classes.categories[draw_place(class_shares(classes, &coded(place, 0)), bits)]);
    }
  }
}

}  // namespace

Matrix Imputer::sample_missing(const Cells& rows, Index draws, std::uint64_t seed, Index first_row,
                               const Execution& execution) const {
  if (draws < 1) fail("the number of draws is ", draws, "; it must be at least 1");
  const Parameters& table = parameters();
  Matrix result = result_matrix(draws, rows.rows(), columns(), text("a set of ", draws, " imputed tables"));
  const std::uint64_t first_replicate = RowBits(seed, -1)() >> 1U;
  const ModelledRows modelled(table, rows);
  prepared_->for_each(modelled.cells(), 1, execution, [&](const Prepared::Tile& tile) {
    std::vector<Index> numbers = tile.gappy;
    for (Index& number : numbers) number += first_row + tile.first;
    for (Index draw = 0; draw < draws; ++draw) {
      auto values = result.middleRows(draw * rows.rows() + tile.first, tile.rows.values.rows());
      values = prepared_->with_defaults(tile.rows);
      if (numbers.empty()) continue;
      const std::size_t place = (first_replicate + draw) % table.replicates.size();
      const PreparedMember& model = prepared_->replicates[place];
      const Index coding = table.replicates[place].coding;
      const DrawnRows own{
          table,  table.replicates[place], prepared_->maps[coding], tile.coded[coding], RowBits(seed, draw)(),
          numbers};
      Matrix drawn;
      if (model.mixture) drawn = draw_from_mixture(own, *model.mixture);
      if (model.low_rank) drawn = draw_from_low_rank(own, *model.low_rank);
      prepared_->for_each_gap(tile, [&](Index row, Index i, Index first, Index end) {
        const Index j = table.sources[first];
        values(i, j) = table.categories[first] >= 0
                           ? likeliest_category(table, first, end, &drawn(row, first))
                           : allowed_value(table, tile.rows, i, j, drawn(row, first));
      });
      draw_classes(own, tile.rows, tile.gappy, values);
    }
  });
  redraw_related_gaps(table, prepared_->maps, modelled.cells(), seed, result, execution);
  for (Index draw = 0; draw < draws; ++draw)
    modelled.restore(result.middleRows(draw * rows.rows(), rows.rows()));
  return result;
}

}  // namespace lingauss
