#pragma once

#include "base/random.h"
#include "imputer/members/truncated_e_step.h"

// Fitting a mixture of Gaussians with full covariances.

namespace lingauss {

/// The Gaussian whose covariance each cluster's is shrunk toward.
struct ShrinkageTarget {
  Vector mean;
  Matrix covariance;
};

ShrinkageTarget shrinkage_target(const ImputerMember& low_rank);

/// Clusters with the target's covariance, at rows drawn at random. `lists` gets each row's nearest.
ImputerMember random_start(const BoundedRows& rows, const ShrinkageTarget& target, Index clusters,
                           double shrinkage, Random& random, ClusterLists& lists);

/// EM for the posterior mode, for at most so many steps. Empty `row_weights` count each row once.
void take_em_steps(ImputerMember& member, TruncatedEStep& e_step, const ShrinkageTarget& target, int steps,
                   const Vector& row_weights, const Execution& execution);

}  // namespace lingauss
