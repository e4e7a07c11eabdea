#pragma once

#include <span>

#include "tuning/folds/held_out.h"
#include "verifier/chain/distances.h"

namespace lingauss {

/// What the rows of held-out identities were like.
struct Population {
  /// Of each raw column. Both are 0 where it had no value.
  Vector least;
  Vector most;
  /// A value beyond these lies far outside anything in training.
  Vector lower_limits;
  Vector upper_limits;
  /// The Euclidean length of the shortest complete row, or 0.
  double least_length = 0;
  /// Of rows from the mean, and between two rows of one identity.
  DistanceDistribution rows;
  DistanceDistribution pairs;

  static Population of(std::span<const HeldOutFold> folds, const Execution& execution);

  [[nodiscard]] bool is_valid(Index columns) const;
};

}  // namespace lingauss
