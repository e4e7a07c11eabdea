#pragma once

#include "identity/set_sums.h"
#include "lingauss/scoring.h"

namespace lingauss {

struct Sets::State {
  Verifier verifier;
  SetSums sets;
  /// Where pooling comes before the stages: the sum of each set's raw rows, then spare rows.
  Matrix raw_sums;
  /// Of each set's nearest scores in a cohort. Empty unless the sets are normalised.
  Vector cohort_means;
  Vector cohort_deviations;

  /// Computes `sets.evidence` anew for `count` sets, the i-th of which is `set_at(i)`.
  void refresh_evidence(Index count, const std::function<Index(Index)>& set_at, const Execution& execution);
};

/// Refuses a full matrix of scores that cannot fit in memory.
void require_score_matrix(Index rows, Index columns, Index bytes_each);

}  // namespace lingauss
