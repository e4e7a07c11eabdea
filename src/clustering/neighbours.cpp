#include "clustering/neighbours.h"

#include "base/spare_rows.h"
#include "clustering/progress.h"
#include "identity/scoring/scorer.h"

namespace lingauss {
namespace {

/// The weighted sets, as the search kernel takes them. With `completes`, as if they had no gaps.
SetSums searchable(const Partition& partition, std::span<const Index> names, bool completes,
                   const Execution& execution) {
  constexpr Index kSetsInTask = 1024;
  constexpr Index kCompletedSetsInTask = 32;
  const Index count = std::ssize(names);
  std::vector<Information> informations(count);
  AnyMatrix all_sums = std::visit(
      [&]<class T>(const MatrixOf<T>& rows) -> AnyMatrix {
        MatrixOf<T> sums(0, rows.cols());
        reserve_rows(sums, count);
        const Index tile = completes ? kCompletedSetsInTask : kSetsInTask;
        for_each_tile(execution, count, tile, [&](Index first, Index size, int) {
          LinkageScorer scorer(partition.model(), partition.rule());
          Cluster scratch;
          for (Index i = first; i < first + size; ++i) {
            const Cluster& cluster = partition.at(names[i], scratch);
            if (completes) {
              sums.row(i) = scorer.completed_sum(cluster).template cast<T>();
            } else {
              sums.row(i) = (cluster.weight * cluster.total.sum).template cast<T>();
              informations[i] = cluster.weighted_information();
            }
            // Exactly 1 for an average, so that all its sets share one product.
            informations[i].count = partition.rule().is_average ? 1 : cluster.worth();
          }
        });
        return sums;
      },
      partition.rows().sums());
  SetSums sets(std::move(all_sums), [&](Index i) { return std::move(informations[i]); });
  sets.compute_evidence(partition.model(), execution);
  for (Index i = 0; i < count; ++i) sets.add_to_evidence(i, -partition.spread(names[i]));
  return sets;
}

double mean_square_of_missing_rows(const Partition& partition, std::span<const Index> names) {
  double sum = 0;
  for (const Index name : names) sum += std::pow(static_cast<double>(partition.missing_rows(name)), 2);
  return sum / static_cast<double>(names.size());
}

}  // namespace

Neighbours find_neighbours(const Partition& first, std::span<const Index> probes, const Partition& second,
                           std::span<const Index> targets, Index count, double floor,
                           const Execution& execution) {
  // A pair with gaps costs their square. Past this many multiply-adds, about a second, the sets are completed
  // for the search, and more candidates make up for its rougher ranking.
  constexpr double kMostGapWork = 2e9;
  constexpr Index kMoreCandidates = 2;
  if (probes.empty()) return {};
  const double work =
      (mean_square_of_missing_rows(first, probes) + mean_square_of_missing_rows(second, targets)) *
      static_cast<double>(std::ssize(probes) * std::ssize(targets) * first.model().rank());
  const bool completes = work > kMostGapWork;
  count = std::min(completes ? kMoreCandidates * count : count, std::ssize(targets));

  const SetSums known = searchable(second, targets, completes, execution);
  SetSums unknown = searchable(first, probes, completes, execution);
  // The prior is no term of one side. The search takes each probe's highest, so that its floor loses nothing.
  const LinkageScorer scorer(first.model(), first.rule());
  double most_worth = 1;
  for (const Index name : targets) most_worth = std::max(most_worth, second.worth(name));
  Vector most_priors(probes.size());
  for (Index i = 0; i < std::ssize(probes); ++i) {
    most_priors[i] = scorer.prior(first.worth(probes[i]), most_worth);
    unknown.add_to_evidence(i, -most_priors[i]);
  }
  Neighbours found{MatrixOf<Index>(probes.size(), count), Matrix(probes.size(), count), work > 0};
  const Calibration& line = first.rule().line;
  const ScoreCalibration calibration({.line = line});
  Scorer{.model = first.model(),
         .first = unknown,
         .second = known,
         .calibration = calibration,
         .floor = found.has_gaps ? kNoFloor : floor}
      .best_matches(0, found.log_odds, found.names, without_stages(execution));

  for (Index i = 0; i < std::ssize(probes); ++i) {
    for (Index j = 0; j < count; ++j) {
      Index& name = found.names(i, j);
      if (name == kNoCluster) continue;
      name = targets[name];
      found.log_odds(i, j) +=
          line.slope * (scorer.prior(first.worth(probes[i]), second.worth(name)) - most_priors[i]);
    }
  }
  return found;
}

}  // namespace lingauss
