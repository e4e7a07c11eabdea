#pragma once

#include "base/parallel.h"
#include "lingauss/metrics.h"

// What unlabelled rows show of a new domain. A few identities' own directions look like excess variance, and
// their average like a shift, so each change is taken only as far as it cannot be that.

namespace lingauss {

struct DomainChange {
  /// What W gains, in the model's coordinates. Empty for nothing.
  Matrix extra_within;
  /// How much of the way the mean moves to the rows' own, from 0 to 1.
  double mean_share = 1;
};

/// `rows` are in the coordinates of a model with W = I and B = diag(`psi`), about their own mean. That lies
/// `shift` from the model's. A length scaling has divided their squares by `compression`, beyond what it did
/// in training. `line` calibrates the model's ratios.
DomainChange measure_domain_change(const Matrix& rows, double compression, const Vector& shift,
                                   const Vector& psi, const Calibration& line, const Execution& execution);

}  // namespace lingauss
