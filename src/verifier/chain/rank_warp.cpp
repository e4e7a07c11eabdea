#include "verifier/chain/rank_warp.h"

#include <array>
#include <cmath>
#include <limits>

#include "base/simd.h"
#include "math/sorted_columns.h"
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
    // Gaps sort last.
    const auto columns = scaled.middleCols(first, count).array();
    Matrix sorted = columns.isNaN().select(std::numeric_limits<double>::infinity(), columns);
    sort_columns(sorted);
    for (Index j = 0; j < count; ++j) {
      std::vector<double> values(sorted.col(j).begin(), sorted.col(j).end());
      while (!values.empty() && std::isinf(values.back())) values.pop_back();
      fit_warp_column(values, first + j, warp);
    }
  });
  return warp;
}

void apply_rank_warp(const RankWarp& warp, Matrix& rows) {
  constexpr Index kRowsAtOnce = 64;  // They share a column's knots while those are in the cache.
  with_simd([&]<int Bytes>() {
    // `interpolate`, with the knots under a value counted and not searched for, since that needs no branch.
    const Index last = warp.knots.cols() - 1;
    std::array<double, kRowsAtOnce> values{};
    std::array<Index, kRowsAtOnce> places{};
    for (Index first = 0; first < rows.rows(); first += kRowsAtOnce) {
      const Index count = std::min(kRowsAtOnce, rows.rows() - first);
      for (Index j = 0; j < rows.cols(); ++j) {
        const double* from = &warp.knots(j, 0);
        const double* to = &warp.scores(j, 0);
        for (Index i = 0; i < count; ++i) values[i] = rows(first + i, j);
        for (Index i = 0; i < count; ++i) {
          Index under = 0;
          for (Index k = 1; k < last; ++k) under += from[k] <= values[i] ? 1 : 0;
          places[i] = under;
        }
        for (Index i = 0; i < count; ++i)
          rows(first + i, j) = interpolate({from + places[i], 2}, {to + places[i], 2}, values[i]);
      }
    }
  });
}

}  // namespace lingauss
