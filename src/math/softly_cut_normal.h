#pragma once

#include <cmath>

#include "math/truncated_normal.h"

namespace lingauss {

/// How a limit is blurred. With both 0 it is hard.
struct SoftEdge {
  /// It is the value plus noise of this deviation that lies within the limits,
  double width = 0;
  /// unless the cell is lost whatever its value, which has this probability.
  double chance = 0;

  [[nodiscard]] bool is_hard() const { return width == 0; }
};

/// A normal distribution, given that its value was lost at such a limit.
struct SoftlyCutNormal {
  TruncatedNormal normal;
  SoftEdge edge;

  /// The log probability of that loss.
  [[nodiscard]] double log_mass() const;
  [[nodiscard]] TruncatedNormal::Moments moments() const;
  /// Itself at a hard limit, and otherwise the normal distribution that has its moments.
  [[nodiscard]] TruncatedNormal as_truncated() const;

  template <class Generator>
  double draw(Generator& random) const {
    if (edge.is_hard()) return normal.draw(random);
    const double standard = std::normal_distribution<double>()(random);
    if (std::uniform_real_distribution<double>()(random) >= share_cut())
      return normal.mean + normal.deviation * standard;
    return normal.mean + slope() * (blurred().draw(random) - normal.mean) +
           std::sqrt(slope()) * edge.width * standard;
  }

 private:
  /// Of the value plus the noise.
  [[nodiscard]] TruncatedNormal blurred() const;
  /// Of the value on that sum.
  [[nodiscard]] double slope() const;
  /// The probability that the limit is why it was lost.
  [[nodiscard]] double share_cut() const;
};

}  // namespace lingauss
