#pragma once

#include "base/parallel.h"
#include "lingauss/joint_bayesian.h"

namespace lingauss {

/// A model while it is being estimated: coordinates u = V'(x - origin) in which W = I and B = diag(psi).
struct DiagonalForm {
  Vector origin;
  Matrix projection;  ///< V
  Matrix basis;       ///< W V
  Vector psi;
  /// log |W|
  double log_within = 0;

  /// The model `inner`, which is stated in this form's coordinates, stated in those that this form is.
  [[nodiscard]] DiagonalForm then(const DiagonalForm& inner, const Execution& execution) const;
};

/// Solves B v = psi W v. Negative psi become 0, which makes B the nearest covariance.
DiagonalForm diagonalize(Vector origin, Matrix between, Matrix within, const Execution& execution = kSerial);

DiagonalForm diagonal_form_of(const JointBayesian& model);

/// Of falling between-identity variances. Returns how many are now 0.
Index zero_negligible(Vector& psi);

/// The finished model, with a basis that does not depend on rounding.
JointBayesian to_model(DiagonalForm form, Vector residual_deviations);

/// Sum of log(1 + samples psi), with few logarithms.
double log_growth(const Eigen::Ref<const Vector>& psi, double samples);

}  // namespace lingauss
