#pragma once

#include "imputer/members/coding.h"

namespace lingauss {

/// Reads a category from a Gaussian over its indicators and the other columns, by Bayes' rule: each
/// category's share, times the density that it gives the rest of the row. That is linear discriminant
/// analysis. Expected indicators would let the outer categories mask the inner ones.
class CategoryShares {
 public:
  /// For the indicators from `first` on, with this coded mean and covariance over all rows.
  CategoryShares(const std::vector<ColumnMap>& maps, Index first, const Vector& mean, Matrix covariance);

  /// Given the indicators' mean and precision in one row. The commonest category comes last.
  [[nodiscard]] Vector operator()(const Vector& mean, const Matrix& precision) const;

 private:
  /// log N(each category's indicators), less that of the commonest's.
  [[nodiscard]] Vector log_densities(const Vector& mean, const Matrix& precision) const;

  /// The coded 0, and the step from there to 1.
  Vector zeros_;
  Vector steps_;
  Vector offsets_;
};

}  // namespace lingauss
