#pragma once

#include "compute/random.h"
#include "imputer/censored_gaps.h"
#include "latent/scatter_e_step.h"

// Mixtures of Gaussians with full covariances, for tables of few columns.

namespace lingauss {

/// A member's clusters, made ready to be conditioned on rows.
struct MixturePrecisions {
  explicit MixturePrecisions(const ImputerMember& member);

  std::vector<ColumnTransform> centrings;
  std::vector<Matrix> precisions;
  /// log (weight / sqrt |covariance|)
  Vector log_scales;
};

/// Each cluster's posterior for the gaps of a tile of rows. Each thread has its own.
class MixturePosteriors {
 public:
  explicit MixturePosteriors(Index columns) : tile_(MaskedTile::kMostRows, columns) {}

  /// `count` is at most `MaskedTile::kMostRows`. `want` is the solution, or the inverse too.
  void condition(const MixturePrecisions& mixture, const BoundedRows& rows, Index first, Index count,
                 PackedSolver::Want want);

  /// count x k
  [[nodiscard]] const Matrix& responsibilities() const { return responsibilities_; }
  /// Its values are less the cluster's mean.
  [[nodiscard]] const GapPosteriors& cluster(Index k) const { return clusters_[k]; }
  /// The distribution of a row's gap, by its place among them. Without the inverse, the deviation is 0.
  [[nodiscard]] TruncatedNormal marginal(Index k, Index row, Index place) const;

 private:
  const MixturePrecisions* mixture_ = nullptr;
  bool has_covariances_ = false;
  MaskedTile tile_;
  std::vector<GapPosteriors> clusters_;
  Matrix responsibilities_;
  CensoredGaps censoring_;
  /// For each cluster, the marginals of the rows with limits. `marginal_starts_` has each row's first, or -1.
  std::vector<std::vector<TruncatedNormal>> marginals_;
  Index marginal_starts_[MaskedTile::kMostRows] = {};
};

/// What each cluster's mean and covariance are shrunk toward.
struct ShrinkageTarget {
  Vector mean;
  Matrix covariance;
};

ShrinkageTarget shrinkage_target(const ImputerMember& low_rank);

/// Clusters with the target's covariance, at rows drawn at random.
ImputerMember random_start(const BoundedRows& rows, const ShrinkageTarget& target, Index clusters,
                           double shrinkage, Random& random, const Execution& execution);

/// EM for the posterior mode. `row_weights` has one for each row, or is empty for all 1.
void take_em_steps(ImputerMember& member, const BoundedRows& rows, const ShrinkageTarget& target, int steps,
                   const Vector& row_weights, const Execution& execution);

}  // namespace lingauss
