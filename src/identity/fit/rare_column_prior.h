#pragma once

#include "identity/fit/coverage.h"
#include "identity/fit/estimator.h"

namespace lingauss {

/// Regularises the columns that are observed too rarely to determine their covariances with the others. It
/// adds imaginary identities in which each such column is independent of the rest, with the variances that
/// its own cells show. Their other columns follow the current model, so the prior does not pull on those.
class RareColumnPrior {
 public:
  /// `filled` is `statistics.filled_in()`.
  RareColumnPrior(const IdentityStatistics& statistics, const IdentityStatistics& filled,
                  const ColumnCoverage& coverage, const std::vector<bool>& usable);

  [[nodiscard]] bool empty() const { return columns_.empty(); }
  /// The model with its rare columns as the prior has them, which is where EM starts.
  [[nodiscard]] DiagonalForm applied_to(DiagonalForm form, const Execution& execution) const;
  /// `moments` are in the coordinates of `form`.
  void add_to(Moments& moments, const DiagonalForm& form, const Execution& execution) const;

 private:
  /// The imaginary identities' mean, and rows whose outer products sum to their two covariances.
  struct Population {
    Vector mean;
    Matrix between;
    Matrix within;
  };
  [[nodiscard]] Population population(const DiagonalForm& form, const Execution& execution) const;

  std::vector<Index> columns_;
  Vector means_;
  Vector between_deviations_;
  Vector within_deviations_;
};

}  // namespace lingauss
