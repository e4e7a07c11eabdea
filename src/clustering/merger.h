#pragma once

#include <limits>
#include <memory>

#include "clustering/partition.h"

namespace lingauss {

/// Union-find over the numbers from 0.
class DisjointSets {
 public:
  explicit DisjointSets(Index size);
  Index find(Index member);
  /// Both are roots.
  void join(Index kept, Index absorbed) { parents_[absorbed] = kept; }

 private:
  std::vector<Index> parents_;
};

struct Merge {
  Index kept;
  Index absorbed;
  /// The lowest log odds among this merge and those that it builds on. The merges above any height therefore
  /// make a clustering.
  double height;
};

/// Agglomerative clustering on a graph of nearest neighbours. A round searches for the clusters' neighbours
/// and merges along the best edges. An edge whose ends have grown is scored anew when its turn comes.
class Merger {
 public:
  /// No rows yet. All that is passed by reference must outlive this.
  Merger(const JointBayesian& model, const SetSums& rows, const MergeRule& rule, const Execution& execution);

  /// Takes in up to `count` more rows, each as a cluster. Those with nothing observed are passed over.
  void admit(Index count);
  [[nodiscard]] Index admitted() const { return admitted_; }
  [[nodiscard]] Index clusters() const { return std::ssize(live_); }

  /// Merges until no two clusters have log odds of `floor`, or only `least` are left.
  void merge_down_to(double floor, Index least = 1);
  /// Admits rows, and makes one round of merges from their neighbours alone. Searching again for the clusters
  /// that grew is left to `merge_down_to`, since sets of many sizes are slow to search for.
  void absorb(Index count, double floor, Index least);
  /// Goes on under another rule, with its own `floor`. It looks only at pairs that hold more than two rows.
  void merge_larger_sets(const MergeRule& rule, double floor);
  /// Undoes the merges whose height is lower.
  void undo_below(double height);

  /// In the order in which they were made.
  [[nodiscard]] const std::vector<Merge>& merges() const { return merges_; }
  /// For each row, the name of its cluster or `kNoCluster`.
  std::vector<Index> names();

 private:
  struct Edge {
    double log_odds;
    Index first;
    Index second;
    /// How many merges had been made when it was scored exactly, or `kRough`.
    Index scored_at;

    auto operator<=>(const Edge&) const = default;
  };
  static constexpr Index kRough = -1;

  /// Of a cluster, under its name.
  struct State {
    /// How many merges had been made when it last grew.
    Index grown_at = 0;
    double height = std::numeric_limits<double>::infinity();
    /// Whether it may have a neighbour above the floor.
    bool is_open = true;
  };

  void set_floor(double floor);
  void rebuild(MergeRule rule);
  std::vector<Edge> find_edges(std::span<const Index> probes);
  void score_exactly(std::vector<Edge>& edges) const;
  void merge_along(std::vector<Edge> edges, Index most);
  void merge(Index first, Index second, double log_odds);
  void list_live_clusters();

  const Execution& execution_;
  std::unique_ptr<Partition> partition_;
  DisjointSets sets_;
  std::vector<State> states_;
  std::vector<Index> live_;
  std::vector<Merge> merges_;
  Index admitted_ = 0;
  double floor_ = kNoFloor;
};

}  // namespace lingauss
