#include "lingauss/imputer.h"

#include "imputer/columns.h"
#include "imputer/prepared.h"
#include "latent/model/model_rows.h"
#include "math/warp.h"

namespace lingauss {

Imputer::Prepared::Prepared(Parameters given) : parameters(std::move(given)) {
  require_consistent(parameters);
  for (const ColumnCoding& coding : parameters.codings) maps.push_back(column_maps(parameters, coding));
  for (const ImputerMember& member : parameters.members) members.emplace_back(member);
  for (const ImputerMember& member : parameters.replicates) replicates.emplace_back(member);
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

void Imputer::Prepared::predict(const Tile& tile, bool with_deviations,
                                const std::function<void(const GapComponent&)>& use) const {
  for (std::size_t m = 0; m < members.size() && !tile.gappy.empty(); ++m) {
    const ImputerMember& member = parameters.members[m];
    members[m].predict(tile.coded[member.coding], maps[member.coding], with_deviations,
                       [&](std::span<const GapComponent> components) {
                         for (GapComponent component : components) {
                           component.weight *= member.weight;
                           use(component);
                         }
                       });
  }
}

Matrix Imputer::Prepared::with_defaults(const BoundedRows& rows) const {
  Matrix filled = rows.values;
  for (Index i = 0; i < filled.rows(); ++i) {
    for (Index j = 0; j < filled.cols(); ++j) {
      if (std::isnan(filled(i, j)))
        filled(i, j) = std::clamp(parameters.defaults[j], rows.low(i, j), rows.high(i, j));
    }
  }
  return filled;
}

Imputer::Imputer(Parameters parameters)
    : prepared_(std::make_shared<const Prepared>(std::move(parameters))) {}

const Imputer::Parameters& Imputer::parameters() const { return prepared_->parameters; }

Imputation<double> Imputer::impute(const Cells& rows, bool with_deviations,
                                   const Execution& execution) const {
  const Parameters& table = parameters();
  Imputation<double> result{result_matrix(1, rows.rows(), columns(), "the imputed table"), {}};
  if (with_deviations)
    result.deviations = result_matrix(1, rows.rows(), columns(), "the table of deviations");
  prepared_->for_each(rows, 1, execution, [&](const Prepared::Tile& tile) {
    Matrix weights = Matrix::Zero(std::ssize(tile.gappy), std::ssize(table.sources));
    Matrix means = weights;
    Matrix scatters = weights;
    prepared_->predict(tile, with_deviations, [&](const GapComponent& one) {
      const auto [mean, variance] = one.moments();
      const double step = one.weight / (weights(one.row, one.column) += one.weight);
      const double offset = mean - means(one.row, one.column);
      means(one.row, one.column) += step * offset;
      scatters(one.row, one.column) += one.weight * (variance + (1 - step) * offset * offset);
    });

    auto values = result.values.middleRows(tile.first, tile.rows.values.rows());
    values = prepared_->with_defaults(tile.rows);
    if (with_deviations) {
      auto deviations = result.deviations.middleRows(tile.first, values.rows());
      deviations = 0 * values.cwiseAbs();  // NaN where a gap stays.
      for (const Index j : table.categorical_columns)
        deviations.col(j) = 0 * tile.rows.values.col(j).cwiseAbs();
    }
    prepared_->for_each_gap(tile, [&](Index place, Index i, Index first, Index end) {
      const Index j = table.sources[first];
      if (table.categories[first] >= 0) {
        values(i, j) = likeliest_category(table, first, end, &means(place, first));
        return;
      }
      values(i, j) = allowed_value(table, tile.rows, i, j, means(place, first));
      if (with_deviations)
        result.deviations(tile.first + i, j) = table.widening * std::sqrt(scatters(place, first));
    });
  });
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
  prepared_->for_each(rows, kComponentRoom, execution, [&](const Prepared::Tile& tile) {
    const Index size = std::ssize(table.sources);
    std::vector<std::vector<GapComponent>> components(tile.gappy.size() * size);
    Matrix indicators = Matrix::Zero(std::ssize(tile.gappy), size);
    prepared_->predict(tile, true, [&](const GapComponent& one) {
      if (table.categories[one.column] < 0) {
        components[one.row * size + one.column].push_back(one);
      } else {
        indicators(one.row, one.column) += one.weight * one.moments().mean;
      }
    });
    for (Matrix* side : {&result.low, &result.high}) {
      auto values = side->middleRows(tile.first, tile.rows.values.rows());
      values = prepared_->with_defaults(tile.rows);
      prepared_->for_each_gap(tile, [&](Index place, Index i, Index first, Index end) {
        const Index j = table.sources[first];
        const double tail = tile.rows.is_censored(i, j) ? tails.censored : tails.ordinary;
        const double share = side == &result.low ? tail : 1 - tail;
        values(i, j) = table.categories[first] >= 0
                           ? likeliest_category(table, first, end, &indicators(place, first))
                           : allowed_value(table, tile.rows, i, j,
                                           mixture_quantile(components[place * size + first], share));
      });
    }
  });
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
