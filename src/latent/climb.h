#pragma once

#include <functional>
#include <vector>

#include "lingauss/execution.h"

namespace lingauss {

/// What one look at the data says about a point.
struct Appraisal {
  double value = 0;
  Vector gradient;
  /// An EM step, which cannot lower the value.
  Vector safe_step;
  /// A longer step, which usually does better.
  Vector bold_step;
};

struct Stopping {
  /// The gain, in the objective's own units, below which a step is not worth taking.
  double least_gain;
  int max_steps;
};

struct Ascent {
  Vector point;
  /// The value at the start and after each step. It never falls.
  std::vector<double> history;
  bool converged = false;
};

/// Maximises over points at or above `lower`, whose coordinates are of order 1. It takes the objective's own
/// steps while they converge fast. When they slow down, it uses them as the preconditioner of L-BFGS.
Ascent climb(const std::function<Appraisal(const Vector&)>& objective, const Vector& start,
             const Vector& lower, Stopping stopping, const Execution& execution);

}  // namespace lingauss
