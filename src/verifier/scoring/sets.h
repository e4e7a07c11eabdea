#pragma once

#include "identity/scoring/set_sums.h"
#include "lingauss/scoring.h"

namespace lingauss {

/// What each of the `samples` of one recording session counts for. They share a part rho of their variation,
/// so their mean has the variance W (1 + (n - 1) rho) / n about their identity.
inline double session_weight(double samples, double correlation) {
  return samples > 1 ? 1 / (1 + (samples - 1) * correlation) : 1;
}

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
