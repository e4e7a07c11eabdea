#pragma once

#include "lingauss/matrix.h"

namespace lingauss {

/// How one direction's signal moves: the sum of two stationary processes. The level is Ornstein and
/// Uhlenbeck's, which covers a group's constant and a random walk. The wave is a damped oscillator that noise
/// drives, which covers a cycle and, at a damping of 1, a smooth curve (Matern's 3/2).
struct Drift {
  static constexpr Index kParameters = 5;

  double level_variance = 0;
  double decay = 0;
  double wave_variance = 0;
  double frequency = 0;
  double damping = 1;

  /// From a row of `RelatedBlock::signals`.
  static Drift of(const Matrix& signals, Index direction);
};

/// A step of the state (level, position, velocity / frequency):
///
///     level' = keep level + noise      [position'] = [ pp  pv] [position] + noise
///                                      [velocity']   [-pv  vv] [velocity]
///
/// An infinite step forgets the state, and its noise is the stationary covariance.
struct DriftStep {
  double keep = 0;
  double pp = 0;
  double pv = 0;
  double vv = 0;
  /// The noise's covariance.
  double level_noise = 0;
  double pp_noise = 0;
  double pv_noise = 0;
  double vv_noise = 0;

  DriftStep() = default;
  DriftStep(const Drift& drift, double step);
};

}  // namespace lingauss
