#include "related/fit_blocks.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/random.h"
#include "base/row_bits.h"
#include "identity/sets/diagonal_form.h"
#include "linalg/products.h"
#include "related/drift_fit.h"
#include "related/smoother.h"

namespace lingauss {
namespace {

/// The covariance of the signal and that of the noise. In a series the second is that of the change from one
/// row to the next, and the two give the maximum autocorrelation factors (Switzer and Green 1984).
struct SignalAndNoise {
  Vector mean;
  Matrix between;
  Matrix within;
  /// The degrees of freedom of each.
  double between_freedom = 0;
  double within_freedom = 0;
};

/// Of rows that carry the roots of their weights.
Matrix weighted_covariance(const Matrix& rows, double total) { return gram(rows) / (total > 0 ? total : 1); }

SignalAndNoise group_moments(const Matrix& rows, const RowOrder& order, const Vector& weights) {
  const Index groups = order.moments();
  Matrix means = Matrix::Zero(groups, rows.cols());
  Matrix deviations(rows.rows(), rows.cols());
  Vector sizes(groups);
  for (Index g = 0; g < groups; ++g) {
    sizes[g] = static_cast<double>(order.rows_at(g).size());
    for (const Index i : order.rows_at(g)) means.row(g) += rows.row(i) / sizes[g];
    for (const Index i : order.rows_at(g))
      deviations.row(i) = std::sqrt(weights[g]) * (rows.row(i) - means.row(g));
  }
  // The weights that would be best if the signal were as strong as the noise.
  const Vector shares = weights.array() * sizes.array() / (sizes.array() + 1);
  SignalAndNoise moments{.mean = multiply_vector(means.transpose(), shares) / shares.sum(),
                         .within = weighted_covariance(deviations, weights.dot(sizes) - weights.sum()),
                         .between_freedom = static_cast<double>(groups - 1),
                         .within_freedom = static_cast<double>(rows.rows() - groups)};
  means = shares.cwiseSqrt().asDiagonal() * (means.rowwise() - moments.mean.transpose());
  moments.between = weighted_covariance(means, shares.sum() - shares.squaredNorm() / shares.sum()) -
                    shares.cwiseQuotient(sizes).sum() / shares.sum() * moments.within;
  return moments;
}

SignalAndNoise series_moments(const Matrix& rows, const RowOrder& order, const Vector& weights) {
  const double unit = order.typical_step();
  Matrix changes = Matrix::Zero(rows.rows(), rows.cols());
  Vector shares(rows.rows());
  double total = 0;
  double pairs = 0;
  for (Index t = 0, before = 0; t < order.moments(); ++t) {
    double step = order.step(t);
    for (const Index i : order.rows_at(t)) {
      // A long step says little about the noise.
      const double weight = weights[t] / std::max(1.0, std::exchange(step, 0) / unit);
      changes.row(i) = std::sqrt(weight / 2) * (rows.row(i) - rows.row(std::exchange(before, i)));
      shares[i] = weights[t];
      total += weight;
      pairs += weight > 0 ? 1 : 0;
    }
  }
  SignalAndNoise moments{.mean = multiply_vector(rows.transpose(), shares) / shares.sum(),
                         .within = weighted_covariance(changes, total),
                         .between_freedom = pairs,
                         .within_freedom = pairs};
  const Matrix centred = shares.cwiseSqrt().asDiagonal() * (rows.rowwise() - moments.mean.transpose());
  moments.between = weighted_covariance(centred, shares.sum()) - moments.within;
  return moments;
}

/// Each covariance is shrunk toward its diagonal.
DiagonalForm directions_of(SignalAndNoise moments) {
  constexpr double kPriorRowsForEachColumn = 0.25;
  constexpr double kLeastNoise = 1e-8;
  constexpr double kNoiseOfConstant = 1e-6;
  const double prior = kPriorRowsForEachColumn * static_cast<double>(moments.mean.size());
  const auto shrink = [&](Matrix& covariance, double freedom) {
    const Vector diagonal = covariance.diagonal();
    covariance *= freedom / (freedom + prior);
    covariance.diagonal() = diagonal;
  };
  shrink(moments.between, moments.between_freedom);
  shrink(moments.within, moments.within_freedom);
  for (Index k = 0; k < moments.mean.size(); ++k) {
    // Where such a column does vary in later rows, that must not count as thousands of deviations of others.
    const double variance = moments.within(k, k);
    if (variance > kNoiseOfConstant) continue;
    moments.within.row(k).setZero();
    moments.within.col(k).setZero();
    moments.within(k, k) = std::max(variance, kLeastNoise);
  }
  return diagonalize(std::move(moments.mean), std::move(moments.between), std::move(moments.within));
}

/// The block's columns, with each gap on the line between its neighbours in time, or at its group's mean.
Matrix first_completion(const RelatedBlock& block, const Matrix& values, const RowOrder& order) {
  Matrix rows = values(Eigen::all, block.columns);
  order.for_each_group([&](Index first, Index end) {
    const std::span group = order.rows_between(first, end);
    const Index size = std::ssize(group);
    for (auto column : rows.colwise()) {
      double sum = 0;
      double count = 0;
      for (Index k = 0, last = -1; k < size; ++k) {
        const double value = column[group[k]];
        if (std::isnan(value)) continue;
        for (Index gap = last + 1; block.drifts() && last >= 0 && gap < k; ++gap) {
          column[group[gap]] = std::lerp(column[group[last]], value,
                                         static_cast<double>(gap - last) / static_cast<double>(k - last));
        }
        last = k;
        sum += value;
        ++count;
      }
      const double mean = count > 0 ? sum / count : 0;
      for (Index k = 0; k < size; ++k) {
        if (!std::isnan(column[group[k]])) continue;
        // A series stays at its first or last value.
        Index from = k > 0 ? k - 1 : 0;
        while (block.drifts() && from + 1 < size && std::isnan(column[group[from]])) ++from;
        column[group[k]] = block.drifts() && count > 0 ? column[group[from]] : mean;
      }
    }
  });
  return rows;
}

class StochasticEm {
 public:
  StochasticEm(RelatedBlock& block, const Matrix& values, const RowOrder& order, Vector weights,
               const Execution& execution)
      : block_(&block),
        values_(&values),
        order_(&order),
        weights_(std::move(weights)),
        execution_(&execution) {}

  /// Without a seed, the gaps get their means.
  void complete(std::optional<std::uint64_t> seed) {
    Matrix filled = *values_;
    if (seed) {
      draw_related(*block_, *order_, *values_, *seed, filled, nullptr, *execution_);
    } else {
      condition_related(*block_, *order_, *values_, filled, nullptr, *execution_);
    }
    rows_ = filled(Eigen::all, block_->columns);
  }

  void start() { rows_ = first_completion(*block_, *values_, *order_); }

  /// `memory` is the share that the earlier completions keep in the moments.
  void maximize(double memory, bool is_cold) {
    SignalAndNoise own = (block_->drifts() ? series_moments : group_moments)(rows_, *order_, weights_);
    if (memory > 0) {
      own.mean += memory * (moments_.mean - own.mean);
      own.between += memory * (moments_.between - own.between);
      own.within += memory * (moments_.within - own.within);
    }
    DiagonalForm form = directions_of(moments_ = std::move(own));
    if (block_->drifts()) {
      fit_drifts(form, is_cold);
    } else {
      block_->signals = form.psi;
    }
    block_->mean = std::move(form.origin);
    block_->projection = std::move(form.projection);
  }

  /// Steps whose moments are averaged.
  void settle(int steps, std::uint64_t seed) {
    for (int step = 0; step < steps; ++step) {
      complete(RowBits(seed, -1 - step)());
      maximize(step / (step + 1.0), false);
    }
  }

 private:
  /// Scales each direction to its noise.
  void fit_drifts(DiagonalForm& form, bool is_cold) {
    const Index size = form.psi.size();
    const Matrix series = multiply(Matrix(rows_.rowwise() - form.origin.transpose()), form.projection);
    // A direction starts from the last step's that is most like it. Row k has the old ones' shares of new k.
    Matrix likeness = is_cold ? Matrix() : multiply(form.basis.transpose(), block_->projection);
    const Vector lengths = likeness.colwise().norm();
    DriftFitter fitter(*order_, weights_);
    Matrix signals(size, Drift::kParameters);
    for (Index k = 0; k < size; ++k) {
      std::optional<DriftFitter::Estimate> start;
      if (!is_cold) {
        Index old = 0;
        likeness.row(k).transpose().cwiseQuotient(lengths).cwiseAbs().maxCoeff(&old);
        start = {Drift::of(block_->signals, old), 1 / (lengths[old] * lengths[old])};
      }
      const auto [drift, noise] = fitter.fit(series.col(k), start);
      signals.row(k) << drift.level_variance, drift.decay, drift.wave_variance, drift.frequency,
          drift.damping;
      form.projection.col(k) /= std::sqrt(noise);
      poll(*execution_);
    }
    block_->signals = std::move(signals);
  }

  RelatedBlock* block_;
  const Matrix* values_;
  const RowOrder* order_;
  Vector weights_;
  const Execution* execution_;
  /// The block's columns, completed.
  Matrix rows_;
  SignalAndNoise moments_;
};

/// Even blocks of at most `widest`. Each grows by the column that is most correlated with one of its own.
std::vector<std::vector<Index>> correlated_blocks(const Matrix& values, Index widest) {
  constexpr Index kMostCompared = 1024;  // A wider table is cut in the order of its columns.
  const Index width = values.cols();
  const Index size = tile_count(width, tile_count(width, widest));
  std::vector<Index> columns(width);
  std::iota(columns.begin(), columns.end(), 0);
  if (size < width && width <= kMostCompared) {
    Matrix known = values.array().isNaN().select(0.0, values);
    for (auto column : known.colwise()) column.normalize();
    const Matrix likeness = gram(known).cwiseAbs();
    Vector nearest = Vector::Zero(width);
    for (Index k = 0; k < width; ++k) {
      if (k % size == 0) nearest.setZero();
      const auto next =
          std::ranges::max_element(std::span(columns).subspan(k), {}, [&](Index j) { return nearest[j]; });
      std::swap(columns[k], *next);
      nearest = nearest.cwiseMax(likeness.row(columns[k]).transpose());
    }
  }
  std::vector<std::vector<Index>> blocks;
  for (Index first = 0; first < width; first += size)
    std::ranges::sort(
        blocks.emplace_back(columns.begin() + first, columns.begin() + std::min(first + size, width)));
  return blocks;
}

}  // namespace

std::vector<RelatedBlock> fit_related_blocks(const Matrix& values, const RowOrder& order, bool drifts,
                                             std::uint64_t seed, const Execution& execution) {
  // A moment costs the cube of a block's width, and some twenty times more if the signals drift.
  constexpr Index kWidestOfGroups = 64;
  constexpr Index kWidestOfSeries = 24;
  constexpr Index kRowsForEachColumn = 4;
  constexpr int kStepsOfMeans = 2;
  constexpr int kStepsOfDraws = 3;
  constexpr int kAveragedSteps = 4;
  Index freedom = values.rows();
  order.for_each_group([&](Index /*first*/, Index /*end*/) { --freedom; });
  const Index widest =
      std::clamp<Index>(freedom / kRowsForEachColumn, 1, drifts ? kWidestOfSeries : kWidestOfGroups);
  std::vector<RelatedBlock> blocks;
  for (std::vector<Index>& columns : correlated_blocks(values, widest)) {
    RelatedBlock& block = blocks.emplace_back(
        RelatedBlock{.columns = std::move(columns), .signals = Matrix(0, drifts ? Drift::kParameters : 1)});
    const std::uint64_t own_seed = RowBits(seed, block.columns[0])();
    StochasticEm em(block, values, order, Vector::Ones(order.moments()), execution);
    em.start();
    em.maximize(0, true);
    // Draws from too rough a model keep it rough for many steps, where too smooth a one mends at once.
    for (int step = drifts ? 0 : kStepsOfMeans; step < kStepsOfMeans + kStepsOfDraws; ++step) {
      em.complete(step < kStepsOfMeans ? std::nullopt : std::optional(RowBits(own_seed, step)()));
      em.maximize(0, step == kStepsOfMeans);
    }
    em.settle(kAveragedSteps, own_seed);
  }
  return blocks;
}

void refine_related_block(RelatedBlock& block, const Matrix& values, const RowOrder& order,
                          std::uint64_t seed, const Execution& execution) {
  constexpr int kStepsOfSeries = 3;
  constexpr int kStepsOfGroups = 8;  // They cost far less.
  StochasticEm(block, values, order, Vector::Ones(order.moments()), execution)
      .settle(block.drifts() ? kStepsOfSeries : kStepsOfGroups, RowBits(seed, block.columns[0])());
}

void redraw_related_block(RelatedBlock& block, const Matrix& values, const RowOrder& order,
                          std::uint64_t seed, const Execution& execution) {
  constexpr Index kFewestStretches = 30;
  const Index stretch = tile_count(order.moments(), kFewestStretches);
  Random random(seed);  // Every block gets the same weights.
  std::exponential_distribution<double> exponential;
  Vector weights(order.moments());
  order.for_each_group([&](Index first, Index end) {
    for (Index t = first; t < end; ++t)
      weights[t] = (t - first) % stretch == 0 ? exponential(random) : weights[t - 1];
  });
  StochasticEm(block, values, order, weights / weights.mean(), execution)
      .settle(1, RowBits(seed, block.columns[0])());
}

}  // namespace lingauss
