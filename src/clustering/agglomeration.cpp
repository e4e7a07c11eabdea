#include "clustering/agglomeration.h"

#include <cmath>

#include "clustering/merger.h"

namespace lingauss {
namespace {

void merge_in_batches(Merger& merger, Index rows, double floor, Index least) {
  // Each round copies the clusters for its search, so batches grow with them.
  constexpr Index kClustersForEachRow = 4;
  if (merger.admitted() == 0) {
    merger.admit(kRowsInBatch);
    merger.merge_down_to(floor, least);
  }
  while (merger.admitted() < rows)
    merger.absorb(std::max(kRowsInBatch, merger.clusters() / kClustersForEachRow), floor, least);
  merger.merge_down_to(floor, least);
}

}  // namespace

double log_concentration(Index clusters, Index rows, Index most) {
  constexpr int kHalvings = 30;
  const auto n = static_cast<double>(rows);
  double low = 0;
  double high = std::log(static_cast<double>(std::max<Index>(most, 1)));
  for (int step = 0; step < kHalvings; ++step) {
    const double middle = (low + high) / 2;
    const double alpha = std::exp(middle);
    // The sum of alpha / (alpha + i) for i below n, by the trapezoidal rule.
    const double expected = alpha * std::log1p(n / alpha) + n / (alpha + n) / 2;
    (expected < static_cast<double>(clusters) ? low : high) = middle;
  }
  return low;
}

std::vector<Index> merge_above(const JointBayesian& model, const SetSums& rows, const MergeRule& rule,
                               double floor, Index least, const Execution& execution) {
  Merger merger(model, rows, rule, execution);
  merge_in_batches(merger, rows.size(), floor, least);
  return merger.names();
}

Agglomeration merge_by_posterior(const JointBayesian& model, const SetSums& rows, const MergeRule& rule,
                                 const Thresholds& thresholds, const Execution& execution) {
  Merger merger(model, rows, rule, execution);
  merger.admit(kRowsInBatch);
  const Index sampled = merger.clusters();
  // Estimating alpha again from the result would feed back: on weak evidence it ends with every row alone.
  merger.merge_down_to(0);
  const double log_alpha = log_concentration(merger.clusters(), sampled, rows.size());
  const double floor = log_alpha + thresholds.own;
  merger.undo_below(floor);
  merge_in_batches(merger, rows.size(), floor, 1);
  if (thresholds.of_average)
    merger.merge_larger_sets({true, 0, rule.line, rule.information}, log_alpha + *thresholds.of_average);
  return {merger.names(), floor};
}

Agglomeration merge_to_count(const JointBayesian& model, const SetSums& rows, const MergeRule& rule,
                             double threshold, Index count, const Execution& execution) {
  const double floor = threshold + log_concentration(count, rows.size(), rows.size());
  Merger merger(model, rows, rule, execution);
  merge_in_batches(merger, rows.size(), floor, count);
  merger.merge_down_to(kNoFloor, count);
  return {merger.names(), floor};
}

}  // namespace lingauss
