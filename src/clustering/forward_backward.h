#pragma once

#include "lingauss/matrix.h"

namespace lingauss {

struct StatePosteriors {
  /// gamma, T x S: the probability of each state at each time.
  Matrix responsibilities;
  /// S: how often each state is expected to be drawn from the prior, at the start or in a jump.
  Vector entries;
  double log_likelihood = 0;
};

/// For a chain that starts from `prior`, and at each step either stays, with a probability `loop` below 1, or
/// draws from `prior` again. That form of transition makes a step cost O(S). `log_emissions` is T x S.
StatePosteriors forward_backward(Matrix log_emissions, const Vector& prior, double loop);

}  // namespace lingauss
