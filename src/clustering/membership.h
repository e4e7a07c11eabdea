#pragma once

#include "clustering/partition.h"

// How well each row fits its own cluster, without it, and the others near it. `names` are each row's cluster,
// as a `Merger` gives them.

namespace lingauss {

/// The rows' clusters, and for each row the few that it scores highest with.
class Memberships {
 public:
  struct Rivals {
    /// Whether rows that are alone, and so never move, get theirs too.
    bool of_all = false;
    double floor = kNoFloor;
  };

  /// `model`, `rows` and `execution` must outlive this.
  Memberships(const JointBayesian& model, const SetSums& rows, const MergeRule& rule,
              std::vector<Index> names, const Rivals& wanted, const Execution& execution);

  /// Moves rows, one at a time, to rivals that they fit better. No cluster loses its last row. By likelihood
  /// with no correlation, each move raises the partition's posterior.
  void move_rows();

  /// The probability under `rule` of each row's own place, among its cluster, its rivals and being alone,
  /// which has the log odds `floor`.
  [[nodiscard]] Vector strengths(const MergeRule& rule, double floor) const;

  [[nodiscard]] const std::vector<Index>& names() const { return names_; }

 private:
  const Execution& execution_;
  std::vector<Index> names_;
  Partition partition_;
  MatrixOf<Index> rivals_;
};

}  // namespace lingauss
