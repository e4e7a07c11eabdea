#pragma once

#include "imputer/members/censored_gaps.h"
#include "latent/e_step/scatter_e_step.h"

// Conditioning a mixture of Gaussians with full covariances, for tables of few columns.

namespace lingauss {

/// A member's clusters, made ready to be conditioned on rows.
struct MixturePrecisions {
  explicit MixturePrecisions(const ImputerMember& member);

  std::vector<ColumnTransform> centrings;
  std::vector<Matrix> precisions;
  /// log (weight / sqrt |covariance|)
  Vector log_scales;
};

/// One cluster's posterior for the gaps of up to `MaskedTile::kMostRows` rows.
class ClusterPosteriors {
 public:
  /// What one thread's posteriors share.
  struct Room {
    explicit Room(Index columns)
        : values(MaskedTile::kMostRows, columns), tile(MaskedTile::kMostRows, columns) {}

    Matrix values;
    MaskedTile tile;
    CensoredGaps censoring;
  };

  /// `want` is the solution, or the inverse too.
  void condition(const MixturePrecisions& mixture, Index cluster, const BoundedRows& rows,
                 std::span<const Index> chosen, PackedSolver::Want want, Room& room);

  // Rows are numbered by their place among the chosen.

  /// log (weight x density), less what all clusters share.
  [[nodiscard]] double log_share(Index row) const { return log_scale_ - gaps_.misfits()[row] / 2; }
  /// Its values are less the cluster's mean.
  [[nodiscard]] const GapPosteriors& centred() const { return gaps_; }
  /// The distribution of a row's gap, by its place among them. Without the inverse, the deviation is 0.
  [[nodiscard]] TruncatedNormal marginal(Index row, Index place) const;

 private:
  const Vector* mean_ = nullptr;
  double log_scale_ = 0;
  bool has_covariances_ = false;
  GapPosteriors gaps_;
  /// Of the rows with limits. `marginal_starts_` has each row's first, or -1.
  std::vector<TruncatedNormal> marginals_;
  Index marginal_starts_[MaskedTile::kMostRows] = {};
};

/// Every cluster's posterior for a tile of rows. Each thread has its own.
class MixturePosteriors {
 public:
  explicit MixturePosteriors(Index columns) : room_(columns) {}

  /// `count` is at most `MaskedTile::kMostRows`.
  void condition(const MixturePrecisions& mixture, const BoundedRows& rows, Index first, Index count,
                 PackedSolver::Want want);

  /// count x k
  [[nodiscard]] const Matrix& responsibilities() const { return responsibilities_; }
  [[nodiscard]] const ClusterPosteriors& cluster(Index k) const { return clusters_[k]; }

 private:
  ClusterPosteriors::Room room_;
  std::vector<ClusterPosteriors> clusters_;
  Matrix responsibilities_;
};

}  // namespace lingauss
