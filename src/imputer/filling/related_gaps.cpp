#include "imputer/filling/related_gaps.h"

#include "base/row_bits.h"
#include "math/weights.h"
#include "related/smoother.h"

namespace lingauss {
namespace {

/// The indicators' means, given the group's signal and the row's observed cells, are the probabilities.
double draw_category(const Imputer::Parameters& table, const std::vector<ColumnMap>& maps, Index first,
                     Index end, const double* centres, RowBits& bits) {
  const Index count = end - first;
  Vector shares(count + 1);
  for (Index k = 0; k < count; ++k) shares[k] = maps[first + k].inverse(centres[first + k]);
  shares[count] = 1 - shares.head(count).sum();
  shares = shares.cwiseMax(0.0);
  const Index drawn = draw_place(shares, bits);
  return drawn < count ? static_cast<double>(table.categories[first + drawn])
                       : table.defaults[table.sources[first]];
}

/// A column of two values is an indicator too. Rounding a normal draw would bias its share.
double draw_number(const Imputer::Parameters& table, const ColumnMap& map, Index column, double centre,
                   double drawn, RowBits& bits) {
  const Index end = table.level_ends.empty() ? 0 : table.level_ends[column];
  const Index first = end == 0 || column == 0 ? 0 : table.level_ends[column - 1];
  if (end - first != 2 || table.levels.row(0).segment(first, 2) != table.levels.row(2).segment(first, 2))
    return map.inverse(drawn);
  const double low = map.forward(table.levels(0, first));
  const double share = (centre - low) / (map.forward(table.levels(0, first + 1)) - low);
  return table.levels(0, first + (std::uniform_real_distribution<double>()(bits) < share ? 1 : 0));
}

/// Those of many categories, and those about which related rows say little. They keep their own members'
/// draws, which have the column's distribution.
std::vector<Index> columns_drawn_by_row(const Imputer::Parameters& table) {
  constexpr double kLeastWeight = 0.2;
  std::vector<Index> columns;
  for (Index first = 0; first < std::ssize(table.sources); first = end_of_source(table, first)) {
    const Index j = table.sources[first];
    double weight = 0;
    for (const RelatedMember& member : table.related.members) weight += member.weights[first];
    if (weight < kLeastWeight || std::ranges::count(table.class_densities, j, &ClassDensities::column) > 0)
      columns.push_back(j);
  }
  return columns;
}

}  // namespace

Matrix related_values(const Imputer::Parameters& table, const ColumnCoding& coding,
                      const BoundedRows& trusted) {
  BoundedRows coded = encode(table, coding, trusted);
  for (Index i = 0; coded.has_limits() && i < coded.values.rows(); ++i) {
    for (Index k = 0; k < coded.values.cols(); ++k) {
      if (coded.is_censored(i, k))
        coded.values(i, k) = TruncatedNormal{0, 1, coded.lower(i, k), coded.upper(i, k)}.moments().mean;
    }
  }
  return std::move(coded.values);
}

Imputation<double> condition_member(const RelatedMember& member, const RowOrder& order, const Matrix& coded,
                                    const Execution& execution) {
  Imputation<double> gaps{coded, Matrix::Constant(coded.rows(), coded.cols(), std::nan(""))};
  for (const RelatedBlock& block : member.blocks)
    condition_related(block, order, coded, gaps.values, &gaps.deviations, execution);
  return gaps;
}

RelatedGaps::RelatedGaps(const Imputer::Parameters& table, const std::vector<std::vector<ColumnMap>>& maps,
                         const Cells& rows, const Execution& execution)
    : table_(&table), maps_(&maps), shares_left_(Vector::Ones(std::ssize(table.sources))) {
  const RelatedRows& related = table.related;
  if (!has_keys(rows, related.keys)) return;
  BoundedRows trusted = bounded_rows(table, rows, 0);
  hide_outliers(table, trusted);
  for (const RelatedMember& member : related.members) {
    members_.push_back(
        condition_member(member, RowOrder(rows.keys(), related.keys.for_member(member.drifts())),
                         related_values(table, table.codings[member.coding], trusted), execution));
    shares_left_ -= member.weights;
  }
}

void RelatedGaps::predict(Index row, Index place, const std::function<void(const GapComponent&)>& use) const {
  for (std::size_t m = 0; m < members_.size(); ++m) {
    const RelatedMember& member = table_->related.members[m];
    for (Index k = 0; k < member.weights.size(); ++k) {
      const double deviation = members_[m].deviations(row, k);
      if (std::isnan(deviation) || member.weights[k] == 0) continue;
      use(component_of(place, k, member.weights[k], (*maps_)[member.coding][k],
                       {members_[m].values(row, k), deviation}));
    }
  }
}

void redraw_related_gaps(const Imputer::Parameters& table, const std::vector<std::vector<ColumnMap>>& maps,
                         const Cells& rows, std::uint64_t seed, Matrix& copies, const Execution& execution) {
  const RelatedRows& related = table.related;
  if (!has_keys(rows, related.keys)) return;
  const BoundedRows given = bounded_rows(table, rows, 0);
  BoundedRows trusted = given;
  hide_outliers(table, trusted);
  const RelatedMember& kind = related.replicates[0];
  const std::vector<ColumnMap>& own_maps = maps[kind.coding];
  const RowOrder order(rows.keys(), related.keys.for_member(kind.drifts()));
  const std::vector<Index> kept = columns_drawn_by_row(table);
  const std::uint64_t first_replicate = RowBits(seed, -1)() >> 1U;
  for (Index draw = 0; draw * rows.rows() < copies.rows(); ++draw) {
    // The draws that stay count as observed.
    BoundedRows known{trusted.values};
    for (Index i = 0; i < rows.rows(); ++i) {
      for (Index j = 0; j < rows.cols(); ++j) {
        if (std::isnan(given.values(i, j)) &&
            (given.is_censored(i, j) || std::ranges::binary_search(kept, j)))
          known.values(i, j) = copies(draw * rows.rows() + i, j);
      }
    }
    const Matrix coded = encode(table, table.codings[kind.coding], known).values;
    Matrix drawn = coded;
    Matrix centres = coded;
    RowBits seeds(~seed, draw);
    for (const RelatedBlock& block :
         related.replicates[(first_replicate + draw) % related.replicates.size()].blocks)
      draw_related(block, order, coded, seeds(), drawn, &centres, execution);
    const std::uint64_t own_seed = seeds();
    for (Index i = 0; i < rows.rows(); ++i) {
      RowBits bits(own_seed, i);
      for (Index first = 0, end = 0; first < coded.cols(); first = end) {
        end = end_of_source(table, first);
        const Index j = table.sources[first];
        if (!std::isnan(given.values(i, j)) || !std::isnan(known.values(i, j))) continue;
        copies(draw * rows.rows() + i, j) =
            table.categories[first] >= 0
                ? draw_category(table, own_maps, first, end, &centres(i, 0), bits)
                : allowed_value(
                      table, given, i, j,
                      draw_number(table, own_maps[first], first, centres(i, first), drawn(i, first), bits));
      }
    }
  }
}

}  // namespace lingauss
