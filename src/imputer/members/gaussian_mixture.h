#pragma once

#include "base/random.h"
#include "imputer/members/truncated_e_step.h"

// Fitting a mixture of Gaussians with full covariances.

namespace lingauss {

/// The Gaussian whose covariance each cluster's is shrunk toward.
struct ShrinkageTarget {
  Vector mean;
  Matrix covariance;

  [[nodiscard]] ImputerMember as_member(double shrinkage) const {
    return {0, 1, shrinkage, Vector::Ones(1), mean.transpose(), covariance};
  }
};

ShrinkageTarget shrinkage_target(const ImputerMember& low_rank);

/// The rows as the target fills them, less its mean, and those times its precision.
struct StartingRows {
  StartingRows(const GappyRows& rows, const ShrinkageTarget& target);

  Matrix filled;
  Matrix slopes;
};

/// Clusters with the target's covariance, at some of the first `height` rows, drawn at random. `lists` gets
/// each of those rows' nearest.
ImputerMember random_start(const StartingRows& rows, Index height, const ShrinkageTarget& target,
                           Index clusters, double shrinkage, Random& random, ClusterLists& lists);

/// EM for the posterior mode. It refers to the member, which it changes, and to the target and the rows.
class MixtureEm {
 public:
  /// The last three are the E-step's.
  MixtureEm(ImputerMember& member, const ShrinkageTarget& target, const GappyRows& rows, ClusterLists lists,
            Vector weights);
  MixtureEm(const MixtureEm&) = delete;
  MixtureEm& operator=(const MixtureEm&) = delete;

  void step(const Execution& execution);

  /// It brings the precisions up to date.
  const MixturePrecisions& precisions();
  TruncatedEStep& e_step();
  [[nodiscard]] const ClusterLists& lists() const { return e_step_.lists(); }

 private:
  ImputerMember* member_;
  const ShrinkageTarget* target_;
  MixturePrecisions precisions_;
  bool is_stale_ = true;
  TruncatedEStep e_step_;
};

}  // namespace lingauss
