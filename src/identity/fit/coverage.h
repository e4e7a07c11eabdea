#pragma once

#include <vector>

#include "identity/fit/statistics.h"

namespace lingauss {

/// How much each column's observed cells can tell of the two covariances.
class ColumnCoverage {
 public:
  ColumnCoverage() = default;
  explicit ColumnCoverage(Index columns);
  explicit ColumnCoverage(const IdentityStatistics& statistics);

  /// Identities that have not been added before.
  void add(const IdentityStatistics& statistics);
  /// One identity's rows.
  void add(const Eigen::Ref<const Matrix>& rows);

  /// The identities in which a column is observed.
  [[nodiscard]] double identities(Index column) const { return identities_[column]; }
  /// Its observed cells beyond the first of each identity: the degrees of freedom of its variation.
  [[nodiscard]] double repeats(Index column) const { return repeats_[column]; }

  /// Columns whose gaps leave too few repeats to show any variation. A fit leaves them out.
  [[nodiscard]] std::vector<Index> unlearnable() const;
  /// The other columns whose gaps leave too little to determine their covariances with the rest.
  [[nodiscard]] std::vector<Index> rare() const;
  /// Two columns that are each observed, but never in one row. Empty if there are none.
  [[nodiscard]] std::vector<Index> never_together() const;

 private:
  void add_identity(Index complete_rows, const Eigen::Ref<const Matrix>& other_rows);
  [[nodiscard]] bool is_unlearnable(Index column) const;

  Vector identities_;
  Vector repeats_;
  /// Of identities in which the column is observed twice or more.
  Vector repeated_identities_;
  double all_identities_ = 0;
  double all_repeats_ = 0;
  double all_repeated_identities_ = 0;
  /// For each column, a bit for each row in which it is observed. Dropped once some row is complete.
  std::vector<std::vector<std::uint64_t>> observed_;
  Index rows_ = 0;
};

}  // namespace lingauss
