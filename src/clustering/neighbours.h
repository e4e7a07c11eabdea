#pragma once

#include "clustering/partition.h"

namespace lingauss {

/// A row for each probe, best first.
struct Neighbours {
  MatrixOf<Index> names;
  /// To the rounding of the rows' precision. Where there are gaps they only rank the candidates.
  Matrix log_odds;
  bool has_gaps = false;
};

/// For each of the clusters `probes` of `first`, about `count` of the clusters `targets` of `second` that it
/// scores highest with, found by the search kernel. Both partitions have one rule. Some of those whose log
/// odds lie under `floor` may be left out, and their places have `kNoCluster`.
Neighbours find_neighbours(const Partition& first, std::span<const Index> probes, const Partition& second,
                           std::span<const Index> targets, Index count, double floor,
                           const Execution& execution);

}  // namespace lingauss
