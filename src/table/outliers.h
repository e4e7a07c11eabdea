#pragma once

#include <limits>

#include "table/profile.h"

namespace lingauss {

/// Tells the rows that lie so far from the rest that they would decide the covariances alone.
struct OutlierRule {
  Vector centre;
  Vector scale;
  double limit = std::numeric_limits<double>::infinity();

  /// Each column about its centre, in units of its spread. One without a spread does not count.
  static OutlierRule of(const std::vector<ColumnProfile>& columns);

  /// The mean square of a row's observed, scaled cells. NaN where nothing is observed.
  [[nodiscard]] double distance(const Rows& rows, Index i) const;
  [[nodiscard]] bool is_outlier(const Rows& rows, Index i) const {
    return limit < std::numeric_limits<double>::infinity() && distance(rows, i) > limit;
  }
  void exchange(Wire& wire) { wire(centre, scale, limit); }
};

}  // namespace lingauss
