#pragma once

#include <vector>

#include "lingauss/matrix.h"

namespace lingauss {

/// Under the model, `square` is chi-square with `freedom` degrees, which gaps lessen.
struct Distance {
  double square = 0;
  double freedom = 0;
};

/// The distribution of some observed distances. Real ones have longer tails than chi-square. They are put on
/// one scale, whatever their freedom k, by Wilson and Hilferty's cube root with a further variance:
///
///   z = (cbrt(square / (k scale)) - 1 + v) / sqrt(v + extra_variance),    v = 2 / (9 k).
struct DistanceDistribution {
  double scale = 1;
  double extra_variance = 0;
  /// Ascending values of z, and the share of the distances above each. Both are empty if too few were
  /// observed.
  Vector knots = {};
  Vector shares = {};
  /// Past the last knot, the share falls by a factor of e in this much of z.
  double tail_scale = 1;

  static DistanceDistribution of(std::vector<Distance> distances);

  [[nodiscard]] bool is_observed() const { return knots.size() > 0; }
  [[nodiscard]] bool is_valid() const;
  /// The share of distances that are greater: from chi-square itself unless `is_observed`.
  [[nodiscard]] double p_value(const Distance& distance) const;
};

/// Under this, a distance has nothing observed but rounding.
inline constexpr double kLeastFreedom = 1e-6;

}  // namespace lingauss
