#pragma once

#include <optional>

#include "clustering/partition.h"

// Each function gives, for each row, the name of its cluster, or `kNoCluster` if nothing was observed of it.
// Rows are admitted in batches and compared with the clusters so far, so the work grows as rows x clusters.

namespace lingauss {

/// The first batch, and the least. Up to here, every row is compared with every other.
inline constexpr Index kRowsInBatch = 4096;

/// log alpha, for the Chinese restaurant process that expects so many clusters of so many rows. Two rows have
/// prior odds of 1 / alpha of being one identity. It is kept between 1 and `most`.
double log_concentration(Index clusters, Index rows, Index most);

/// Merges while the log odds reach `floor`, and more than `least` clusters are left.
std::vector<Index> merge_above(const JointBayesian& model, const SetSums& rows, const MergeRule& rule,
                               double floor, Index least, const Execution& execution);

struct Agglomeration {
  std::vector<Index> names;
  /// The log odds that a merge needed.
  double floor = 0;
};

/// The log odds that a merge needs, above log alpha.
struct Thresholds {
  double own = 0;
  /// If given, sets whose average score reaches this merge afterwards too.
  std::optional<double> of_average = std::nullopt;
};

/// Merges while the log odds reach the thresholds. Alpha is that of the clusters that even odds
/// give in the first batch, which must be a fair sample of the rows.
Agglomeration merge_by_posterior(const JointBayesian& model, const SetSums& rows, const MergeRule& rule,
                                 const Thresholds& thresholds, const Execution& execution);

/// Merges until `count` clusters are left. Until all rows are in, a merge needs `threshold`.
Agglomeration merge_to_count(const JointBayesian& model, const SetSums& rows, const MergeRule& rule,
                             double threshold, Index count, const Execution& execution);

}  // namespace lingauss
