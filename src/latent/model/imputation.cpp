#include <algorithm>
#include <cmath>
#include <numeric>

#include "latent/model/gap_prediction.h"
#include "latent/model/model_rows.h"

// The parts of LowRankGaussian that fill gaps.

namespace lingauss {
namespace {

bool has_limit(const TruncatedNormal& cell) { return std::isfinite(cell.low) || std::isfinite(cell.high); }

double possible_value(const LowRankGaussian& model, Index column, const TruncatedNormal& cell, double value) {
  return model.parameters().possible_values.nearest(column, value, cell.low, cell.high);
}

/// The cell's fill and deviation. Rounding does not take the fill past a limit.
template <class T>
std::pair<T, T> fill_of(const LowRankGaussian& model, Index column, const TruncatedNormal& cell) {
  if (!has_limit(cell))
    return {static_cast<T>(possible_value(model, column, cell, cell.mean)), static_cast<T>(cell.deviation)};
  const auto [mean, variance] = cell.moments();
  auto value = static_cast<T>(possible_value(model, column, cell, mean));
  if (value > cell.high) value = std::nextafter(value, std::numeric_limits<T>::lowest());
  if (value < cell.low) value = std::nextafter(value, std::numeric_limits<T>::max());
  return {value, static_cast<T>(std::sqrt(variance))};
}

PackedSolver::Want wanted_for(bool with_deviations) {
  return with_deviations ? PackedSolver::Want::inverse : PackedSolver::Want::solution;
}

}  // namespace

template <class T>
Imputation<T> LowRankGaussian::impute(const Cells& rows, bool with_deviations,
                                      const Execution& execution) const {
  Imputation<T> result{result_for_cells<T>(1, rows, "the imputed table"), {}};
  if (with_deviations) result.deviations = result_for_cells<T>(1, rows, "the table of deviations");
  const auto fill = [&](LatentPosteriors& posteriors, const Cells& tile, Index first) {
    GapPrediction prediction(*this, with_deviations);
    for (Index i = 0; i < tile.rows(); ++i) {
      tile.dense().copy_row(i, &result.values(first + i, 0));
      if (with_deviations) result.deviations.row(first + i).setZero();
      prediction.set_row(posteriors, tile, i, first);
      const std::vector<Index>& gaps = prediction.find_gaps(tile.dense(), i);
      const std::vector<TruncatedNormal>& cells = prediction.predict(gaps);
      for (std::size_t k = 0; k < gaps.size(); ++k) {
        const auto [value, deviation] = fill_of<T>(*this, gaps[k], cells[k]);
        result.values(first + i, gaps[k]) = value;
        if (with_deviations) result.deviations(first + i, gaps[k]) = deviation;
      }
    }
  };
  for_each_conditioned_tile(*this, rows, wanted_for(with_deviations), execution, fill);
  return result;
}

template Imputation<float> LowRankGaussian::impute(const Cells&, bool, const Execution&) const;
template Imputation<double> LowRankGaussian::impute(const Cells&, bool, const Execution&) const;

CellImputation LowRankGaussian::impute_cells(const Cells& rows, std::span<const Index> row_numbers,
                                             std::span<const Index> column_numbers, bool with_deviations,
                                             const Execution& execution) const {
  const Index count = std::ssize(row_numbers);
  if (column_numbers.size() != row_numbers.size())
    fail("there are ", count, " row numbers but ", column_numbers.size(), " column numbers");
  // The requests in the order of their rows. Row i's end where row i + 1's start.
  std::vector<Index> starts(rows.rows() + 1);
  for (Index k = 0; k < count; ++k) {
    if (row_numbers[k] < 0 || row_numbers[k] >= rows.rows() || column_numbers[k] < 0 ||
        column_numbers[k] >= rows.cols()) {
      fail(mention::row(row_numbers[k]), ", ", mention::column(column_numbers[k]),
           " is asked for, and the table is ", rows.rows(), " x ", rows.cols());
    }
    ++starts[row_numbers[k]];
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<Index> order(count);
  for (Index k = 0; k < count; ++k) order[--starts[row_numbers[k]]] = k;

  CellImputation result{Vector(count), Vector::Zero(with_deviations ? count : 0)};
  const auto fill = [&](const auto& posteriors, const Cells& tile, Index first) {
    GapPrediction prediction(*this, with_deviations);
    std::vector<Index> requests;
    std::vector<Index> gaps;
    for (Index i = 0; i < tile.rows(); ++i) {
      requests.clear();
      gaps.clear();
      for (Index place = starts[first + i]; place < starts[first + i + 1]; ++place) {
        const Index k = order[place];
        result.values[k] = value_of_cell(tile, i, column_numbers[k]);
        if (!std::isnan(result.values[k])) continue;
        requests.push_back(k);
        gaps.push_back(column_numbers[k]);
      }
      if (gaps.empty()) continue;
      prediction.set_row(posteriors, tile, i, first);
      const std::vector<TruncatedNormal>& cells = prediction.predict(gaps);
      for (std::size_t k = 0; k < gaps.size(); ++k) {
        const auto [value, deviation] = fill_of<double>(*this, gaps[k], cells[k]);
        result.values[requests[k]] = value;
        if (with_deviations) result.deviations[requests[k]] = deviation;
      }
    }
  };
  for_each_posterior(*this, rows, wanted_for(with_deviations), execution, fill);
  return result;
}

std::pair<Matrix, Matrix> LowRankGaussian::interval(const Cells& rows, double level,
                                                    const Execution& execution) const {
  if (!(level > 0 && level < 1)) fail("the level is ", level, "; it must lie between 0 and 1, as 0.95 does");
  const double tail = (1 - level) / 2;
  const double reach = -TruncatedNormal().quantile(tail);
  Matrix low = result_for_cells(1, rows, "the table of intervals");
  Matrix high = result_for_cells(1, rows, "the table of intervals");
  const auto fill = [&](LatentPosteriors& posteriors, const Cells& tile, Index first) {
    GapPrediction prediction(*this, true);
    for (Index i = 0; i < tile.rows(); ++i) {
      tile.dense().copy_row(i, &low(first + i, 0));
      high.row(first + i) = low.row(first + i);
      prediction.set_row(posteriors, tile, i, first);
      const std::vector<Index>& gaps = prediction.find_gaps(tile.dense(), i);
      const std::vector<TruncatedNormal>& cells = prediction.predict(gaps);
      for (std::size_t k = 0; k < gaps.size(); ++k) {
        const TruncatedNormal& cell = cells[k];
        const double lower = has_limit(cell) ? cell.quantile(tail) : cell.mean - reach * cell.deviation;
        const double upper = has_limit(cell) ? cell.quantile(1 - tail) : cell.mean + reach * cell.deviation;
        low(first + i, gaps[k]) = possible_value(*this, gaps[k], cell, lower);
        high(first + i, gaps[k]) = possible_value(*this, gaps[k], cell, upper);
      }
    }
  };
  for_each_conditioned_tile(*this, rows, PackedSolver::Want::inverse, execution, fill);
  return {std::move(low), std::move(high)};
}

}  // namespace lingauss
