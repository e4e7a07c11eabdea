#pragma once

#include <limits>

#include "base/wire.h"

namespace lingauss {

/// Tells the rows that lie so far from the rest that they would decide the covariances alone.
struct OutlierRule {
  Vector centre;
  Vector scale;
  double limit = std::numeric_limits<double>::infinity();

  /// The mean square of a row's observed, scaled cells. NaN where nothing is observed.
  [[nodiscard]] double distance(const Rows& rows, Index i) const;
  [[nodiscard]] bool is_outlier(const Rows& rows, Index i) const {
    return limit < std::numeric_limits<double>::infinity() && distance(rows, i) > limit;
  }
  void exchange(Wire& wire) { wire(centre, scale, limit); }
};

}  // namespace lingauss
