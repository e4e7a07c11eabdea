#pragma once

#include "identity/sets/set_statistics.h"
#include "lingauss/joint_bayesian.h"

// The posteriors of an identity and of its rows, where the rows have gaps. set_statistics.h has the notation.

namespace lingauss {

struct PartialRow {
  /// The row's u, with nothing in the directions that the gaps hide.
  Vector seen;
  /// Q, with at most r rows.
  Matrix missing;
  /// What the gaps add to the row's log-density, beside the terms in `seen` and `missing`.
  double log_weight = 0;
  /// No column that the model uses was observed.
  bool empty = false;
};

/// `row` holds the model's columns, some of them NaN.
PartialRow project_partial(const JointBayesian& model, const double* row);

/// The whole u of single rows with one pattern of gaps, given their observed cells.
struct CompletedRows {
  /// A row for each.
  Matrix means;
  /// Rows whose outer products sum to the covariance of each.
  Matrix spread;
};

CompletedRows complete(const Eigen::Ref<const Matrix>& seen, const Matrix& missing, const Vector& psi);
CompletedRows complete(const PartialRow& row, const Vector& psi);

/// Q for a set: its rows' Q stacked, and cut to a square where that is smaller.
Matrix join_missing(const Matrix& missing, const Matrix& more);

/// The posterior of an identity from `samples` rows with the sum `sum` and the joined `missing`.
class IdentityPosterior {
 public:
  IdentityPosterior(const Vector& psi, double samples, const Vector& sum, const Matrix& missing);

  [[nodiscard]] const Vector& mean() const { return mean_; }
  /// The covariance is diag(`variances`) + `spread`' `spread`.
  [[nodiscard]] const Vector& variances() const { return variances_; }
  [[nodiscard]] Matrix spread() const { return sum_spread_ * variances_.asDiagonal(); }
  /// A factor of the covariance of the sum of the rows' whole u.
  [[nodiscard]] const Matrix& sum_spread() const { return sum_spread_; }
  /// L(s)
  [[nodiscard]] double evidence() const { return evidence_; }

  /// The expectation of one of the rows' whole u.
  [[nodiscard]] Vector expected(const PartialRow& row) const;

 private:
  Vector variances_;
  Matrix sum_spread_;
  Vector mean_;
  double evidence_;
};

}  // namespace lingauss
