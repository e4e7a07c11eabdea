#pragma once

#include "identity/scoring/set_sums.h"
#include "identity/sets/diagonal_form.h"

// What two sets can tell of each other, before their values are seen, is their mutual information under the
// model:
//
//   I = L(0) of their union, less the L(0) of each.
//
// It grows with the sets' sizes and falls with their gaps.

namespace lingauss {

/// I for two single, complete rows.
inline double complete_pair_information(const JointBayesian& model) {
  const Vector psi = scoring_variances(model);
  return log_growth(psi, 1) - log_growth(psi, 2) / 2;
}

/// I, given L(0) of the union.
inline double mutual_information(const SetSums& first, Index a, const SetSums& second, Index b,
                                 double joint_at_zero) {
  return joint_at_zero - (first.at_zero(a) + second.at_zero(b));
}

}  // namespace lingauss
