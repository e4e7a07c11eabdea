#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "lingauss/metrics.h"

// The ROC's convex hull, as pools in ascending order of score. A pool is any type with `targets` and
// `nontargets`, which may be weights.

namespace lingauss {

/// Calls `visit(score, targets, nontargets)` with the counts at each distinct score of two sorted lists.
template <class List, class Visit, class ScoreOf = std::identity>
void for_each_tie(const List& targets, const List& nontargets, const Visit& visit, ScoreOf score_of = {}) {
  constexpr double kBeyondAll = std::numeric_limits<double>::infinity();
  std::size_t t = 0;
  std::size_t n = 0;
  while (t < targets.size() || n < nontargets.size()) {
    const double score = std::min(t < targets.size() ? score_of(targets[t]) : kBeyondAll,
                                  n < nontargets.size() ? score_of(nontargets[n]) : kBeyondAll);
    double tied_targets = 0;
    double tied_nontargets = 0;
    for (; t < targets.size() && score_of(targets[t]) == score; ++t) ++tied_targets;
    for (; n < nontargets.size() && score_of(nontargets[n]) == score; ++n) ++tied_nontargets;
    visit(score, tied_targets, tied_nontargets);
  }
}

/// Adds the next scores, and pools adjacent violators until the odds of a target rise with the score. A pool
/// that takes in another keeps its other members.
template <class Pool>
void add_to_hull(std::vector<Pool>& pools, Pool pool) {
  while (!pools.empty() && pools.back().targets * pool.nontargets >= pool.targets * pools.back().nontargets) {
    pool.targets += pools.back().targets;
    pool.nontargets += pools.back().nontargets;
    pools.pop_back();
  }
  pools.push_back(pool);
}

/// Normalised, so that the better of accepting all and rejecting all costs 1.
inline double detection_cost(const CostModel& costs, double miss, double false_alarm) {
  const double miss_weight = costs.miss_cost * costs.p_target;
  const double false_alarm_weight = costs.false_alarm_cost * (1 - costs.p_target);
  return (miss_weight * miss + false_alarm_weight * false_alarm) / std::min(miss_weight, false_alarm_weight);
}

inline double bayes_threshold(const CostModel& costs) {
  return std::log(detection_cost(costs, 0, 1) / detection_cost(costs, 1, 0));
}

void check_costs(const CostModel& costs);

double share_below(std::span<const double> sorted, double threshold);

/// The lowest threshold that accepts at most the share `rate` of the sorted scores, or minus infinity if that
/// is all of them. Messages call the rate `name` and the scores `things`.
double threshold_at_rate(std::span<const double> sorted, double rate, std::string_view name,
                         std::string_view things);

template <class Pool>
class Hull {
 public:
  explicit Hull(const std::vector<Pool>& pools) : pools_(pools) {
    for (const Pool& pool : pools) {
      targets_ += pool.targets;
      nontargets_ += pool.nontargets;
    }
  }

  [[nodiscard]] double eer() const {
    double missed = 0;
    double accepted = nontargets_;
    for (const Pool& pool : pools_) {
      const double rise = pool.targets / targets_;
      const double share =
          (accepted / nontargets_ - missed / targets_) / (rise + pool.nontargets / nontargets_);
      if (share <= 1) return missed / targets_ + share * rise;
      missed += pool.targets;
      accepted -= pool.nontargets;
    }
    throw std::logic_error("the convex hull does not cross the diagonal");
  }

  [[nodiscard]] double least_cost(const CostModel& costs) const {
    double missed = 0;
    double accepted = nontargets_;
    double least = detection_cost(costs, 0, 1);
    for (const Pool& pool : pools_) {
      missed += pool.targets;
      accepted -= pool.nontargets;
      least = std::min(least, detection_cost(costs, missed / targets_, accepted / nontargets_));
    }
    return least;
  }

  /// In bits, at this prior probability of a target and of a non-target.
  [[nodiscard]] double least_entropy(double target_prior, double nontarget_prior) const {
    double bits = 0;
    for (const Pool& pool : pools_) {
      const double target = target_prior * pool.targets / targets_;
      const double nontarget = nontarget_prior * pool.nontargets / nontargets_;
      if (target == 0 || nontarget == 0) continue;
      bits += target * std::log2(1 + nontarget / target) + nontarget * std::log2(1 + target / nontarget);
    }
    return bits;
  }

 private:
  const std::vector<Pool>& pools_;
  double targets_ = 0;
  double nontargets_ = 0;
};

}  // namespace lingauss
