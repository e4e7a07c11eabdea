#include "clustering/membership.h"

#include <cmath>

#include "clustering/neighbours.h"

namespace lingauss {
namespace {

/// With the row's own cluster. A row that belongs to none of its four best is beyond one move's help.
constexpr Index kRivals = 4;

/// Scores one row after another against clusters.
class RowScorer {
 public:
  explicit RowScorer(const Partition& partition)
      : partition_(partition), scorer_(partition.model(), partition.rule()) {}

  void take(Index row) { lone_row(partition_.rows(), row, row_); }
  double with_other(Index name) { return scorer_.log_odds(row_, partition_.at(name, scratch_)); }
  /// The cluster holds this row and others.
  double with_own(Index name) {
    rest_ = partition_.at(name, scratch_);
    scorer_.remove_row(rest_, row_);
    scorer_.finish(rest_);
    return scorer_.log_odds(row_, rest_);
  }

 private:
  const Partition& partition_;
  LinkageScorer scorer_;
  Cluster row_;
  Cluster rest_;
  Cluster scratch_;
};

}  // namespace

Memberships::Memberships(const JointBayesian& model, const SetSums& rows, const MergeRule& rule,
                         std::vector<Index> names, const Rivals& wanted, const Execution& execution)
    : execution_(execution),
      names_(std::move(names)),
      partition_(model, rows, rule, names_, execution),
      rivals_(MatrixOf<Index>::Constant(rows.size(), kRivals, kNoCluster)) {
  constexpr Index kRowsInSearch = 32768;  // Their copy for the search is some tens of megabytes.
  const std::vector<Index> clusters = cluster_names(names_);
  const Partition alone(model, rows, rule);
  for (Index row = 0; row < rows.size();) {
    poll(execution, {"Comparing rows with clusters", row, rows.size()});
    std::vector<Index> probes;
    for (; row < rows.size() && std::ssize(probes) < kRowsInSearch; ++row) {
      if (names_[row] != kNoCluster && (wanted.of_all || partition_.size(names_[row]) > 1))
        probes.push_back(row);
    }
    const Neighbours found =
        find_neighbours(alone, probes, partition_, clusters, kRivals, wanted.floor, execution);
    const Index count = std::min(kRivals, found.names.cols());
    for (Index i = 0; i < std::ssize(probes); ++i)
      rivals_.row(probes[i]).head(count) = found.names.row(i).head(count);
  }
}

void Memberships::move_rows() {
  // Moves die out within a few sweeps. With a correlation they could also go round in a circle.
  constexpr Index kMostSweeps = 20;
  constexpr Index kRowsBetweenPolls = 64;
  constexpr double kLeastGain = 1e-3;  // Above the rounding of a row's evidence, so that ties stay.
  const Index rows = std::ssize(names_);
  RowScorer scorer(partition_);
  // The step at which each cluster last changed. A row is passed over if its own have not since its last
  // turn.
  std::vector<Index> changed_at(rows, 0);
  Index last_change = 0;
  for (Index step = 0; step < kMostSweeps * rows && step - rows < last_change; ++step) {
    const Index row = step % rows;
    const Index own = names_[row];
    if (step % kRowsBetweenPolls == 0) poll(execution_, {"Moving rows", row, rows});
    const auto is_changed = [&](Index name) { return name != kNoCluster && changed_at[name] > step - rows; };
    if (own == kNoCluster || partition_.size(own) == 1) continue;
    if (!is_changed(own) && std::ranges::none_of(rivals_.row(row), is_changed)) continue;
    scorer.take(row);
    Index best = own;
    double best_odds = scorer.with_own(own) + kLeastGain;
    for (const Index rival : rivals_.row(row)) {
      if (rival == own || rival == kNoCluster) continue;
      if (const double odds = scorer.with_other(rival); odds > best_odds) {
        best = rival;
        best_odds = odds;
      }
    }
    if (best == own) continue;
    partition_.move_row(row, own, best);
    std::ranges::replace(rivals_.row(row), best, own);
    names_[row] = best;
    changed_at[own] = changed_at[best] = last_change = step;
  }
}

Vector Memberships::strengths(const MergeRule& rule, double floor) const {
  constexpr Index kRowsInTask = 256;
  const Index rows = std::ssize(names_);
  // Moves may have taken a cluster's name out of it, so each is named anew by its first row.
  std::vector<Index> new_name(rows, kNoCluster);
  std::vector<Index> names(rows, kNoCluster);
  for (Index row = 0; row < rows; ++row) {
    if (names_[row] == kNoCluster) continue;
    if (new_name[names_[row]] == kNoCluster) new_name[names_[row]] = row;
    names[row] = new_name[names_[row]];
  }
  const Partition partition(partition_.model(), partition_.rows(), rule, names, execution_);
  Vector result = Vector::Zero(rows);
  for_each_tile(execution_, rows, kRowsInTask, [&](Index first, Index count, int) {
    RowScorer scorer(partition);
    for (Index row = first; row < first + count; ++row) {
      if (names[row] == kNoCluster) continue;
      scorer.take(row);
      const bool is_alone = partition.size(names[row]) == 1;
      const double own = is_alone ? floor : scorer.with_own(names[row]);
      double odds_against = is_alone ? 0 : std::exp(floor - own);
      for (const Index rival : rivals_.row(row)) {
        if (rival != kNoCluster && rival != names_[row])
          odds_against += std::exp(scorer.with_other(new_name[rival]) - own);
      }
      result[row] = 1 / (1 + odds_against);
    }
  });
  return result;
}

}  // namespace lingauss
