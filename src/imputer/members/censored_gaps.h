#pragma once

#include <vector>

#include "imputer/members/coding.h"
#include "math/truncated_normal.h"

namespace lingauss {

/// Expectation propagation (Minka 2001) within the Gaussian posterior of one row's gaps. Each limit is stood
/// in for by a Gaussian pseudo-observation, which gives its cell the mean and variance that the limit would.
class CensoredGaps {
 public:
  /// Room for the lower triangle of the gaps' covariance, to be filled before `condition` and read after it.
  View<double> start(Index gaps);

  /// Updates the covariance, and the gaps' places in `filled`, which is the row less `centre`. Returns about
  /// the log probability of the limits. `marginals` gets a distribution for each gap, without `centre` taken
  /// off.
  double condition(const BoundedRows& rows, Index row, std::span<const int> gaps, const double* centre,
                   double* filled, TruncatedNormal* marginals);

 private:
  /// Gives gap a this mean and variance. The others follow by their regression on it.
  void move(Index a, double mean, double variance);
  void apply_pending();

  Index size_ = 0;
  /// Padded to whole vectors. It lacks the pending changes, which the next two have.
  Matrix covariance_;
  Vector means_;
  Vector variances_;
  /// The covariance is yet to get `changes_[k]` times the outer product of row k of `slopes_`.
  Matrix slopes_;
  Vector changes_;
  Index pending_ = 0;
  /// Of each pseudo-observation: 1 / variance, and value / variance.
  Vector precisions_;
  Vector shifts_;
};

}  // namespace lingauss
