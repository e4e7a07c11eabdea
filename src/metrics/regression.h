#pragma once

#include "lingauss/calibration.h"

namespace lingauss {

struct Regression {
  Fusion fusion;
  /// Each feature's typical value and spread, which no few trials can move far.
  Vector centre;
  Vector spread;
  /// The mean loss of the targets plus that of the others, in nats.
  double loss = 0;
};

/// Class-balanced logistic regression with a bounded loss. Rows are trials. The weights are finite, even
/// where the classes are separated.
Regression logistic_regression(Matrix targets, Matrix nontargets, const Execution& execution);

}  // namespace lingauss
