#pragma once

#include "identity/fit/estimator.h"

namespace lingauss {

struct ExpectedMoments {
  /// What the moments would be with no cell missing, in expectation, in the model's own coordinates.
  Moments moments;
  /// Of the observed cells.
  double log_likelihood = 0;
};

/// The E-step over missing cells. Identities without gaps are summed once, so a step's cost grows only with
/// the others.
class GapEStep {
 public:
  /// `statistics` must outlive this.
  GapEStep(const IdentityStatistics& statistics, const Execution& execution);

  /// `log_within` is the model's log |W|.
  ExpectedMoments operator()(const JointBayesian& model, double log_within, const Execution& execution) const;

 private:
  const IdentityStatistics& statistics_;
  std::vector<std::vector<Index>> members_;
  std::vector<Index> with_gaps_;
  /// The means of the identities without gaps, less `origin_`.
  Vector origin_;
  GroupedMeans complete_;
};

}  // namespace lingauss
