#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "lingauss/execution.h"

namespace lingauss {

/// What an E-step and an M-step say about a point.
struct EmUpdate {
  /// The objective, in nats.
  double value = 0;
  Vector gradient;
  /// EM's own step, which cannot lower the value.
  Vector em_step;
  /// A longer step, which usually does better.
  Vector overrelaxed_step;
};

struct StoppingRule {
  /// The gain, in nats, below which a step is not worth taking.
  double least_gain;
  int max_steps;
};

enum class Termination : std::uint8_t {
  converged,
  out_of_steps,
  /// The objective was not a number, or EM's step lost what rounding cannot explain.
  failed
};

struct Optimum {
  Vector point;
  /// The value at the start and after each step. It never falls.
  std::vector<double> history;
  Termination termination = Termination::out_of_steps;
};

/// Whether a change of this many nats in an objective of this value could be rounding, or means nothing.
bool is_negligible(double change, double value, const StoppingRule& stopping);

/// Maximises over points at or above `lower`, whose coordinates are of order 1. It takes the objective's own
/// steps while they converge fast. When they slow down, it uses them as the preconditioner of L-BFGS.
Optimum maximize(const std::function<EmUpdate(const Vector&)>& objective, const Vector& start,
                 const Vector& lower, StoppingRule stopping, const Execution& execution);

}  // namespace lingauss
