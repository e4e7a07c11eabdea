#pragma once

#include <limits>

#include "lingauss/joint_bayesian.h"

// A missing cell is integrated out. In the model's coordinates that leaves a row with the precision
// I - Q'Q about its identity in place of I, where Q has a row for each gap: a low-rank correction.

namespace lingauss {

/// I - Q c Q' can be as small as 1 / psi, and comes out of a subtraction. This much on its diagonal outweighs
/// the rounding, and matters only where psi is so large that the scores of complete rows are rounded away
/// too.
inline constexpr double kGapRounding = 32 * std::numeric_limits<double>::epsilon();

struct PartialRow {
  /// The row's u, with nothing in the directions that the gaps hide.
  Vector seen;
  /// Q, with at most r rows.
  Matrix lost;
  /// What the gaps add to the row's log-density, beside the terms in `seen` and `lost`.
  double log_weight = 0;
  /// No column that the model uses was observed.
  bool empty = false;
};

/// `row` holds the model's columns, some of them NaN.
PartialRow project_partial(const JointBayesian& model, const double* row);

/// A row's whole u given its observed cells: its mean, and rows whose outer products sum to its covariance.
struct CompletedRow {
  Vector mean;
  Matrix spread;
};

CompletedRow complete(const PartialRow& row, const Vector& psi);

/// Q for a set: its rows' Q stacked, and cut to a square where that is smaller.
Matrix join_lost(const Matrix& lost, const Matrix& more);

/// The posterior of an identity from `samples` rows with the sum `sum` and the joined `lost`.
class IdentityPosterior {
 public:
  IdentityPosterior(const Vector& psi, double samples, const Vector& sum, const Matrix& lost);

  [[nodiscard]] const Vector& mean() const { return mean_; }
  /// The covariance is diag(`variances`) + `spread`' `spread`.
  [[nodiscard]] const Vector& variances() const { return variances_; }
  [[nodiscard]] Matrix spread() const { return sum_spread_ * variances_.asDiagonal(); }
  /// A factor of the covariance of the sum of the rows' whole u.
  [[nodiscard]] const Matrix& sum_spread() const { return sum_spread_; }
  /// L(n, s): the log-ratio of the rows' density to their density with no identity at all.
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
