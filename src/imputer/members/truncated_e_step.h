#pragma once

#include <functional>

#include "imputer/members/mixture_posteriors.h"

namespace lingauss {

/// Each row's likeliest clusters, with -1 for none.
using ClusterLists = MatrixOf<Index>;

/// The E-step of truncated EM: a row is shared among its few likeliest clusters alone, and only some steps
/// look for those among all.
class TruncatedEStep {
 public:
  /// Some rows' posteriors in one cluster, and the cluster's share of each.
  using Use = std::function<void(Index cluster, std::span<const Index> rows, const ClusterPosteriors&,
                                 std::span<double> shares)>;

  TruncatedEStep(const BoundedRows& rows, ClusterLists lists)
      : rows_(&rows), lists_(std::move(lists)), all_(rows.values.cols()), room_(rows.values.cols()) {}

  [[nodiscard]] const BoundedRows& rows() const { return *rows_; }
  [[nodiscard]] const ClusterLists& lists() const { return lists_; }

  /// Each row's few highest scores, which are logarithms of shares or any multiple of those.
  static ClusterLists likeliest_of(const Matrix& scores);
  /// Conditions every cluster on every row.
  void find_likeliest(const MixturePrecisions& mixture, const Execution& execution);
  /// `numbers` has each cluster's new one, or -1 if it was dropped. A row that is left with none goes to
  /// `fallback`.
  void renumber(const std::vector<Index>& numbers, Index fallback);

  void run(const MixturePrecisions& mixture, const Use& use, const Execution& execution);

 private:
  void run_block(const MixturePrecisions& mixture, Index first, Index count, const Use& use);

  const BoundedRows* rows_;
  ClusterLists lists_;
  MixturePosteriors all_;
  ClusterPosteriors::Room room_;
  /// Each cluster's rows in a block, and their posteriors.
  std::vector<std::vector<Index>> members_;
  std::vector<ClusterPosteriors> tiles_;
};

}  // namespace lingauss
