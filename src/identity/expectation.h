#pragma once

#include "identity/estimator.h"

namespace lingauss {

struct Expectation {
  /// What the moments would be with no cell missing, in expectation, in the model's own coordinates.
  Moments moments;
  /// Of the observed cells.
  double log_likelihood = 0;
};

/// The E-step over missing cells. `log_within` is the model's log |W|.
Expectation expect_gaps(const IdentityStatistics& statistics, const JointBayesian& model, double log_within,
                        const Execution& execution);

}  // namespace lingauss
