#include "verifier/chain/rank_warp.h"

#include <cmath>

#include "math/warp.h"
#include "verifier/chain/stages.h"

namespace lingauss {
namespace {

/// They lie about a fifth of a standard deviation apart.
constexpr Index kInnerKnots = 32;

std::span<const double> row_span(const Matrix& matrix, Index row) {
  return {&matrix(row, 0), static_cast<std::size_t>(matrix.cols())};
}

/// Sets one column's knots from its sorted values.
void fit_warp_column(std::span<const double> sorted, Index column, RankWarp& warp) {
  auto knots = warp.knots.row(column);
  auto scores = warp.scores.row(column);
  if (sorted.empty() || sorted.front() == sorted.back()) {
    scores = knots.setLinSpaced(-1, 1);
    return;
  }
  // The outer knots go on at the average slope. That between the last two values is steep in a bounded
  // column, and would throw a new value that is just outside far away.
  const Matrix inner = rank_knots(sorted, kInnerKnots);
  const Index count = inner.cols();
  const Eigen::Vector2d range = inner.col(count - 1) - inner.col(0);
  for (Index k = 0; k < knots.size(); ++k) {
    const Index nearest = std::clamp<Index>(k - 1, 0, count - 1);
    const auto beyond = static_cast<double>(k - 1 - nearest);
    knots[k] = inner(0, nearest) + beyond * range[0];
    scores[k] = inner(1, nearest) + beyond * range[1];
  }
  double sum = 0;
  for (const double value : sorted)
    sum += interpolate(row_span(warp.knots, column), row_span(warp.scores, column), value);
  scores.array() -= sum / static_cast<double>(sorted.size());
}

}  // namespace

RankWarp fit_rank_warp(const Matrix& rows, const ColumnScaling& scaling, const Execution& execution) {
  // The least of these rows fix the middle knots to 0.05 standard deviations.
  constexpr Index kLeastRows = 1000;
  constexpr Index kEnoughCells = 250'000;
  constexpr Index kColumnsInTile = 64;
  const Index step = std::max<Index>(1, rows.rows() / std::max(kLeastRows, kEnoughCells / rows.cols()));
  const std::vector<Stage> stages{scaling};
  const Matrix scaled =
      staged_rows(stages, Matrix(rows(Eigen::seq(0, rows.rows() - 1, step), Eigen::all)), 0);
  RankWarp warp{Matrix(rows.cols(), kInnerKnots + 2), Matrix(rows.cols(), kInnerKnots + 2)};
  for_each_tile(execution, rows.cols(), kColumnsInTile, [&](Index first, Index count, int) {
    std::vector<double> values;
    for (Index j = first; j < first + count; ++j) {
      values.clear();
      for (const double value : scaled.col(j)) {
        if (!std::isnan(value)) values.push_back(value);
      }
      std::ranges::sort(values);
      fit_warp_column(values, j, warp);
    }
  });
  return warp;
}

void apply_rank_warp(const RankWarp& warp, Matrix& rows) {
  constexpr Index kRowsAtOnce = 64;  // They share a column's knots while those are in the cache.
  for (Index first = 0; first < rows.rows(); first += kRowsAtOnce) {
    for (Index j = 0; j < rows.cols(); ++j) {
      for (double& value : rows.col(j).segment(first, std::min(kRowsAtOnce, rows.rows() - first)))
        value = interpolate(row_span(warp.knots, j), row_span(warp.scores, j), value);
    }
  }
}

}  // namespace lingauss
