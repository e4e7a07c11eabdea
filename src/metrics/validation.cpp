#include "lingauss/validation.h"

#include "metrics/hull.h"

namespace lingauss {
namespace {

struct ScoredPool {
  double targets;
  double nontargets;
  double highest;
};

std::vector<ScoredPool> pools_of(const Evaluation& evaluation) {
  std::vector<ScoredPool> pools;
  for_each_tie(evaluation.target_scores(), evaluation.nontarget_scores(),
               [&](double score, double targets, double nontargets) {
                 add_to_hull(pools, {targets, nontargets, score});
               });
  return pools;
}

}  // namespace

MisleadingRates misleading_rates(const Evaluation& evaluation) {
  return {share_below(evaluation.target_scores(), 0),
          1 - share_below(evaluation.nontarget_scores(), std::numeric_limits<double>::min())};
}

DetectionCosts detection_costs(const Evaluation& evaluation, const CostModel& costs) {
  check_costs(costs);
  const double threshold = bayes_threshold(costs);
  const std::vector<ScoredPool> pools = pools_of(evaluation);
  return {Hull(pools).least_cost(costs),
          detection_cost(costs, share_below(evaluation.target_scores(), threshold),
                         1 - share_below(evaluation.nontarget_scores(), threshold))};
}

PavMap pav_map(const Evaluation& evaluation) {
  const std::vector<ScoredPool> pools = pools_of(evaluation);
  const Index size = std::ssize(pools);
  PavMap map{Vector(size), Vector(size), Vector(size)};
  std::span<const double> targets = evaluation.target_scores();
  std::span<const double> nontargets = evaluation.nontarget_scores();
  for (Index i = 0; i < size; ++i) {
    const ScoredPool& pool = pools[i];
    map.highest[i] = pool.highest;
    map.lowest[i] = std::min(pool.targets > 0 ? targets[0] : pool.highest,
                             pool.nontargets > 0 ? nontargets[0] : pool.highest);
    map.ratios[i] =
        std::log(pool.targets / evaluation.targets()) - std::log(pool.nontargets / evaluation.nontargets());
    targets = targets.subspan(static_cast<std::size_t>(pool.targets));
    nontargets = nontargets.subspan(static_cast<std::size_t>(pool.nontargets));
  }
  return map;
}

}  // namespace lingauss
