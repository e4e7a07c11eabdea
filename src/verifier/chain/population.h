#pragma once

#include <span>

#include "lingauss/distance_distribution.h"
#include "table/profile.h"

namespace lingauss {

/// What ordinary rows are like.
struct Population {
  /// Of each raw column. Both are 0 where it had too few values to be used.
  Vector least;
  Vector most;
  /// A value beyond these lies far outside anything in training.
  Vector lower_limits;
  Vector upper_limits;
  /// Of rows from the mean, and between two rows of one identity. Only held-out identities give these.
  DistanceDistribution rows;
  DistanceDistribution pairs;

  [[nodiscard]] bool is_valid(Index columns) const;
  /// For another domain, whose rows have these columns. What is far from those was far before, too.
  [[nodiscard]] Population moved_to(std::span<const ColumnProfile> columns) const;
};

}  // namespace lingauss
