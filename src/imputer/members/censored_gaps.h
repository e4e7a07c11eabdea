#pragma once

#include <vector>

#include "imputer/members/coding.h"
#include "math/truncated_normal.h"

namespace lingauss {

/// Expectation propagation (Minka 2001) within the Gaussian posterior of one row's gaps. Each limit is stood
/// in for by a Gaussian pseudo-observation, which gives its cell the mean and variance that the limit would.
class CensoredGaps {
 public:
  /// Updates the gaps' packed covariance, and their places in `filled`, which is the row less `centre`.
  /// Returns about the log probability of the limits. `marginals` gets a distribution for each gap, without
  /// `centre` taken off.
  double condition(const BoundedRows& rows, Index row, std::span<const int> gaps, const double* centre,
                   double* filled, double* covariance, TruncatedNormal* marginals);

 private:
  Matrix covariance_;
  Vector mean_;
  Vector column_;
  /// Of each pseudo-observation: 1 / variance, and value / variance.
  Vector precisions_;
  Vector shifts_;
};

}  // namespace lingauss
