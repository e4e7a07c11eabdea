#pragma once

#include <limits>
#include <memory>
#include <span>
#include <vector>

#include "clustering/linkage_scorer.h"

namespace lingauss {

/// The label of a row that is in no cluster.
inline constexpr Index kNoCluster = -1;
/// Log odds that every merge reaches.
inline constexpr double kNoFloor = -std::numeric_limits<double>::infinity();

/// The statistics of the clusters of some rows. A cluster is named by the number of a row that is or was in
/// it. One that has only ever held that row takes no memory.
class Partition {
 public:
  /// Every row alone. `rows` has a set for each, and like `model` must outlive this.
  Partition(const JointBayesian& model, const SetSums& rows, const MergeRule& rule)
      : model_(model), rows_(rows), scorer_(model, rule), clusters_(rows.size()) {}
  /// `names`: for each row, the name of its cluster or `kNoCluster`. Each cluster holds the row of its name.
  Partition(const JointBayesian& model, const SetSums& rows, const MergeRule& rule,
            std::span<const Index> names, const Execution& execution);

  [[nodiscard]] const JointBayesian& model() const { return model_; }
  [[nodiscard]] const SetSums& rows() const { return rows_; }
  /// For the calling thread.
  LinkageScorer& scorer() { return scorer_; }
  [[nodiscard]] const MergeRule& rule() const { return scorer_.rule(); }

  /// `scratch` may be used to hold the result.
  [[nodiscard]] const Cluster& at(Index name, Cluster& scratch) const {
    return clusters_[name] ? *clusters_[name] : lone_row(rows_, name, scratch);
  }
  [[nodiscard]] double size(Index name) const { return clusters_[name] ? clusters_[name]->size() : 1; }
  [[nodiscard]] double worth(Index name) const { return clusters_[name] ? clusters_[name]->worth() : 1; }
  [[nodiscard]] double spread(Index name) const { return clusters_[name] ? clusters_[name]->spread : 0; }
  [[nodiscard]] Index missing_rows(Index name) const {
    return (clusters_[name] ? clusters_[name]->total.information : rows_.information(name)).missing_rows();
  }

  double log_odds(Index first, Index second) {
    return scorer_.log_odds(at(first, first_scratch_), at(second, second_scratch_));
  }
  /// `absorbed` is no cluster afterwards.
  void merge(Index kept, Index absorbed);
  /// Takes a row from a cluster that holds others too.
  void move_row(Index row, Index from, Index to);

 private:
  Cluster& changeable(Index name);

  const JointBayesian& model_;
  const SetSums& rows_;
  LinkageScorer scorer_;
  std::vector<std::unique_ptr<Cluster>> clusters_;
  Cluster first_scratch_;
  Cluster second_scratch_;
};

/// The names that occur, ascending.
std::vector<Index> cluster_names(std::span<const Index> names);

/// Numbers any labels from 0, in order of first appearance.
std::vector<Index> numbered_by_appearance(std::span<const Index> labels);

}  // namespace lingauss
