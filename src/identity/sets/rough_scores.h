#pragma once

#include "lingauss/matrix.h"

namespace lingauss {

/// Complete rows in a model's coordinates, as factors of their ratios in float32. They serve a fit that must
/// ask which of its own rows are alike, before there is a verifier. A long row is drawn in to its expected
/// length. A short one stays, since near the centre its direction is chance.
class RoughFactors {
 public:
  /// Under W = I and B = diag(`psi`).
  RoughFactors(const Matrix& rows, const Vector& psi);

  /// Of every row here against every row of `others`, which have the same model.
  [[nodiscard]] MatrixOf<float> scores(const RoughFactors& others) const;
  /// Of row i here against row i of `others`.
  [[nodiscard]] Eigen::VectorXf paired_scores(const RoughFactors& others) const;

 private:
  /// Two rows score the inner product of their vectors, plus their own terms.
  MatrixOf<float> vectors_;
  Eigen::VectorXf own_;
};

}  // namespace lingauss
