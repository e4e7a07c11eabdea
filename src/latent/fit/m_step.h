#pragma once

#include "latent/e_step/e_step.h"

namespace lingauss {

/// The regression of each column on [z; 1]: [w_j; m_j] = (A_j + R)^-1 c_j.
struct ColumnRegression {
  /// d x (q + 1)
  Matrix coefficients;
  /// The packed (A_j + R)^-1, if they were wanted: one for each column, or one for all.
  Matrix inverses;
};

/// `normal` is from `normal_matrices`, with any ridge R added. `cross` is (q + 1) x d.
ColumnRegression regress_columns(Matrix normal, const Matrix& cross, bool want_inverses);

/// Parameter expansion: the T for which [z; 1] = T [z'; 1] and z' has mean 0 and covariance I over the rows.
/// Coefficients times T then describe the same rows in terms of z'. `moments` is the sum of E[uu'].
Matrix latent_standardiser(const Matrix& moments);

/// The noise after an EM step from `noise` to `after`, over-relaxed. EM covers only 1 - leverage of the way,
/// where leverage is the share of a cell's residual that its row's z absorbs.
double overrelaxed_noise(double noise, double after, double leverage);

}  // namespace lingauss
