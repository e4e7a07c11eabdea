#pragma once

#include "identity/expected_moments.h"
#include "identity/frame.h"

namespace lingauss {
inline ExpectedMoments expect_gaps(const IdentityStatistics& statistics, const JointBayesian& model,
                                   double log_within, const Execution& execution) {
  return GapEStep(statistics, execution)(model, log_within, execution);
}
}  // namespace lingauss
