#pragma once

#include "imputer/members/mixture_posteriors.h"
#include "lingauss/execution.h"

namespace lingauss {

/// Each row's likeliest clusters, with -1 for none.
using ClusterLists = MatrixOf<Index>;

/// A cluster's weighted sums over the rows, about its mean.
struct ClusterSums {
  double weight = 0;
  double squared_weights = 0;
  /// Padded: the lower triangle of E[yy'], and in the next row E[y].
  Matrix moments;
};

/// The E-step of truncated EM: a row is shared among its few likeliest clusters alone, and only some steps
/// look for those among all.
class TruncatedEStep {
 public:
  /// It takes as many of the first rows as have lists. `weights` has one for each, or is empty for all 1.
  TruncatedEStep(const MixturePrecisions& mixture, const GappyRows& rows, ClusterLists lists, Vector weights);

  [[nodiscard]] const ClusterLists& lists() const { return lists_; }

  /// Each row's few highest scores, which are logarithms of shares or any multiple of those.
  static ClusterLists likeliest_of(const Matrix& scores);
  /// Conditions every cluster on every row.
  void find_likeliest(const Execution& execution);
  /// `numbers` has each cluster's new one, or -1 if it was dropped. A row that is left with none goes to
  /// `fallback`.
  void renumber(const std::vector<Index>& numbers, Index fallback);

  /// The mixture may change after this, and only then.
  std::span<const ClusterSums> run(const Execution& execution);

  /// Gives each row to one cluster, with the probability of its share.
  ClusterRows draw_clusters(RowBits bits);

 private:
  /// Sets the rows' `shares_`, and drops the hopeless clusters from their lists.
  void find_shares(const Execution& execution);
  /// The `shares_` are logarithms until then.
  void normalize_shares();
  void add_cluster(Index k, std::span<const Index> members, const Execution& execution);
  [[nodiscard]] double& share(Index row, Index k) {
    Index place = 0;
    for (Index a = 1; a < lists_.cols(); ++a) place += a * static_cast<Index>(lists_(row, a) == k);
    return shares_(row, place);
  }

  const MixturePrecisions* mixture_;
  Index size_;
  ClusterPosteriors posteriors_;
  std::vector<Index> order_;
  Vector weights_;
  ClusterLists lists_;
  /// Of the listed clusters.
  Matrix shares_;
  /// Whether they are of the mixture as it stands.
  bool has_shares_ = false;
  ClusterRows members_;
  /// Filled rows that wait to be added to a cluster's sums.
  Matrix waiting_;
  std::vector<ClusterSums> sums_;
};

}  // namespace lingauss
