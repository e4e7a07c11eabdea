#include "lingauss/imputer.h"

#include "imputer/filling/class_densities.h"
#include "imputer/filling/prepared.h"
#include "imputer/members/columns.h"
#include "imputer/members/curve.h"
#include "imputer/members/modelled_rows.h"
#include "latent/model/model_rows.h"
#include "math/warp.h"

namespace lingauss {

Imputer::Prepared::Prepared(Parameters given) : parameters(std::move(given)) {
  require_consistent(parameters);
  for (const ColumnCoding& coding : parameters.codings) maps.push_back(column_maps(parameters, coding));
  for (const ImputerMember& member : parameters.members)
    members.emplace_back(member, coded_curve(parameters, parameters.codings[member.coding]));
  for (const ImputerMember& member : parameters.replicates)
    replicates.emplace_back(member, coded_curve(parameters, parameters.codings[member.coding]));
  if (const ImputerBoosting& boosting = parameters.boosting; boosting.weights.size() > 0)
    guide.emplace(parameters, parameters.codings[boosting.guide.coding], boosting.guide);
}

void Imputer::Prepared::for_each(const Cells& cells, Index weight, const Execution& execution,
                                 const std::function<void(const Tile&)>& use) const {
  // Enough to repay making each member ready, and few enough to stay in the cache.
  constexpr Index kTileValues = Index{1} << 16;
  constexpr Index kMostTileRows = 512;
  require_columns(cells.dense(), parameters.defaults.size());
  cells.validate();
  const Index height = std::clamp<Index>(kTileValues / (weight * cells.cols()), kLineValues, kMostTileRows);
  for_each_tile(execution, cells.rows(), height, [&](Index first, Index count, int worker) {
    if (worker == 0) poll(execution, {"Rows", first, cells.rows()});
    Tile tile{first, bounded_rows(parameters, cells.slice(first, count), first)};
    const BoundedRows& rows = tile.rows;
    for (Index i = 0; i < count; ++i) {
      if (std::ranges::any_of(parameters.sources, [&](Index j) { return std::isnan(rows.values(i, j)); }))
        tile.gappy.push_back(i);
    }
    BoundedRows trusted = rows.chosen_rows(tile.gappy);
    hide_outliers(parameters, trusted);
    for (const ColumnCoding& coding : parameters.codings)
      tile.coded.push_back(encode(parameters, coding, trusted));
    use(tile);
  });
}

void Imputer::Prepared::predict(const Tile& tile, const RelatedGaps& related, bool with_deviations,
                                const std::function<void(const GapComponent&)>& use) const {
  for (std::size_t m = 0; m < members.size() && !tile.gappy.empty(); ++m) {
    const ImputerMember& member = parameters.members[m];
    members[m].predict(tile.coded[member.coding], maps[member.coding], with_deviations,
                       [&](std::span<const GapComponent> components) {
                         for (GapComponent component : components) {
                           component.weight *=
                               member.weight *
                               related.share_left(tile.first + tile.gappy[component.row], component.column);
                           if (component.weight > 0) use(component);
                         }
                       });
  }
  for (Index place = 0; place < std::ssize(tile.gappy); ++place)
    related.predict(tile.first + tile.gappy[place], place, use);
}

Matrix Imputer::Prepared::with_defaults(const BoundedRows& rows) const {
  Matrix filled = rows.values;
  for (Index i = 0; i < filled.rows(); ++i) {
    for (Index j = 0; j < filled.cols(); ++j) {
      if (std::isnan(filled(i, j)))
        filled(i, j) =
            parameters.possible.nearest(j, parameters.defaults[j], rows.low(i, j), rows.high(i, j));
    }
  }
  return filled;
}

void Imputer::Prepared::fill(const Tile& tile, const RelatedGaps& related, View<double> values,
                             View<double> deviations) const {
  const Parameters& table = parameters;
  const bool with_deviations = deviations.size() > 0;
  Matrix weights = Matrix::Zero(std::ssize(tile.gappy), std::ssize(table.sources));
  Matrix means = weights;
  Matrix scatters = weights;
  predict(tile, related, with_deviations || table.fill_ranges.size() > 0, [&](const GapComponent& one) {
    const auto [mean, variance] = one.moments();
    const double step = one.weight / (weights(one.row, one.column) += one.weight);
    const double offset = mean - means(one.row, one.column);
    means(one.row, one.column) += step * offset;
    scatters(one.row, one.column) += one.weight * (variance + (1 - step) * offset * offset);
  });
  if (guide) {
    const Matrix moves = guide->predict(table.boosting, tile.coded[table.boosting.guide.coding]) - means;
    means += Matrix(moves.array().isNaN().select(0.0, moves)) * table.boosting.weights.asDiagonal();
  }

  values = with_defaults(tile.rows);
  if (with_deviations) {
    deviations = 0 * values.cwiseAbs();  // NaN where a gap stays.
    for (const Index j : table.categorical_columns)
      deviations.col(j) = 0 * tile.rows.values.col(j).cwiseAbs();
  }
  for_each_gap(tile, [&](Index place, Index i, Index first, Index end) {
    const Index j = table.sources[first];
    if (table.categories[first] >= 0) {
      const auto classes = std::ranges::find(table.class_densities, j, &ClassDensities::column);
      values(i, j) = classes == table.class_densities.end()
                         ? likeliest_category(table, first, end, &means(place, first))
                         : likeliest_class(*classes, &tile.coded[classes->coding].values(place, 0));
      return;
    }
    const double mean = means(place, first);
    values(i, j) = allowed_value(
        table, tile.rows, i, j,
        tile.rows.is_censored(i, j) ? mean : within_reach(table, j, mean, std::sqrt(scatters(place, first))));
    if (with_deviations && !is_categorical(table, j))
      deviations(i, j) = table.widening * std::sqrt(scatters(place, first));
  });
}

Imputer::Imputer(Parameters parameters)
    : prepared_(std::make_shared<const Prepared>(std::move(parameters))) {}

const Imputer::Parameters& Imputer::parameters() const { return prepared_->parameters; }

Imputation<double> Imputer::impute(const Cells& rows, bool with_deviations,
                                   const Execution& execution) const {
  Imputation<double> result{result_matrix(1, rows.rows(), columns(), "the imputed table"), {}};
  if (with_deviations)
    result.deviations = result_matrix(1, rows.rows(), columns(), "the table of deviations");
  const ModelledRows modelled(parameters(), rows);
  const RelatedGaps related(parameters(), prepared_->maps, modelled.cells(), execution);
  prepared_->for_each(modelled.cells(), 1, execution, [&](const Prepared::Tile& tile) {
    const Index count = tile.rows.values.rows();
    prepared_->fill(
        tile, related, result.values.middleRows(tile.first, count),
        result.deviations.middleRows(with_deviations ? tile.first : 0, with_deviations ? count : 0));
  });
  modelled.restore(result.values, with_deviations ? &result.deviations : nullptr);
  return result;
}

Intervals Imputer::interval(const Cells& rows, double level, const Execution& execution) const {
  // About how many components a gap has for each value of its row.
  constexpr Index kComponentRoom = 8;
  if (!(level > 0 && level < 1)) fail("the level is ", level, "; it must lie between 0 and 1");
  const Parameters& table = parameters();
  const IntervalTails tails = interval_tails(level, table.widening);
  Intervals result{result_matrix(1, rows.rows(), columns(), "the intervals"),
                   result_matrix(1, rows.rows(), columns(), "the intervals")};
  const ModelledRows modelled(parameters(), rows);
  const RelatedGaps related(parameters(), prepared_->maps, modelled.cells(), execution);
  prepared_->for_each(modelled.cells(), kComponentRoom, execution, [&](const Prepared::Tile& tile) {
    const Index size = std::ssize(table.sources);
    std::vector<std::vector<GapComponent>> components(tile.gappy.size() * size);
    prepared_->predict(tile, related, true, [&](const GapComponent& one) {
      if (table.categories[one.column] < 0) components[one.row * size + one.column].push_back(one);
    });
    auto lows = result.low.middleRows(tile.first, tile.rows.values.rows());
    auto highs = result.high.middleRows(tile.first, tile.rows.values.rows());
    Matrix no_deviations;
    prepared_->fill(tile, related, lows, no_deviations);
    highs = lows;
    prepared_->for_each_gap(tile, [&](Index place, Index i, Index first, Index /*end*/) {
      const Index j = table.sources[first];
      if (is_categorical(table, j)) return;
      const bool is_censored =
          tile.rows.is_censored(i, j) || std::ranges::binary_search(table.curve.columns, j);
      const double tail = is_censored ? tails.censored : tails.ordinary;
      const double low = mixture_quantile(components[place * size + first], tail);
      const double high = mixture_quantile(components[place * size + first], 1 - tail);
      // The ends move inward to possible values, which leaves out none that lay between them.
      const double fill = lows(i, j);
      lows(i, j) = allowed_value(table, tile.rows, i, j, table.possible.next(j, low, true));
      highs(i, j) = allowed_value(table, tile.rows, i, j, table.possible.next(j, high, false));
      if (table.possible.empty()) return;
      lows(i, j) = std::min(lows(i, j), fill);
      highs(i, j) = std::max(highs(i, j), fill);
    });
  });
  modelled.restore(result.low);
  modelled.restore(result.high);
  return result;
}

std::vector<Cell> Imputer::outliers(const Cells& rows, Warnings* warnings) const {
  require_columns(rows.dense(), columns());
  rows.validate();
  std::vector<Cell> cells;
  Matrix room;
  Vector row(columns());
  for (Index i = 0; i < rows.rows(); ++i) {
    rows.slice(i, 1).expanded(room).dense().copy_row(0, row.data());
    find_outliers(parameters().outlier_limits, row.data(), [&](Index j) {
      if (!std::isfinite(row[j])) return;
      if (warnings != nullptr && (cells.empty() || cells.back().row != i)) {
        warnings->add("outlier", 1,
                      message(mention::row(i), ", ", mention::column(j), " holds ", std::setprecision(10),
                              row[j], ", which lies far outside the training values"),
                      "Such a cell is kept, and not used to fill others. Check it for a slip of units or a "
                      "code for a missing value.");
      }
      cells.push_back({i, j});
    });
  }
  return cells;
}

}  // namespace lingauss
