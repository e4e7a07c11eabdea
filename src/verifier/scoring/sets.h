#pragma once

#include "identity/scoring/set_sums.h"
#include "lingauss/scoring.h"

namespace lingauss {

struct Sets::State {
  Verifier verifier;
  SetSums sets;
  /// Where pooling comes before the stages: the sum of each set's raw rows, then spare rows.
  Matrix raw_sums;
  /// Of each set. A set's count in `sets` is what they are worth, which is less where they share a session.
  std::vector<Index> samples;
  /// Whether sets were joined from sessions, so that a sample more would belong to none.
  bool is_joined = false;
  /// Of each set's nearest scores in a cohort. Empty unless the sets are normalised.
  Vector cohort_means;
  Vector cohort_deviations;
};

}  // namespace lingauss
