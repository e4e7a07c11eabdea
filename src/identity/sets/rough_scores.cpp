#include "identity/sets/rough_scores.h"

#include <cmath>

#include "identity/sets/diagonal_form.h"
#include "linalg/products.h"

namespace lingauss {

// With g = psi / (1 + 2 psi), the log ratio of u and v is the sum over the directions of
//
//   g u v - g psi (u^2 + v^2) / (2 + 2 psi) + log(1 + psi) - log(1 + 2 psi) / 2.
RoughFactors::RoughFactors(const Matrix& rows, const Vector& psi)
    : vectors_(rows.rows(), rows.cols()), own_(rows.rows()) {
  const Vector shares = psi.array() / (1 + psi.array());
  const Vector gains = psi.array() / (1 + 2 * psi.array());
  const Eigen::RowVectorXd length_weights = shares.array() / (1 + psi.array());
  const Eigen::RowVectorXd own_weights = gains.cwiseProduct(shares) / 2;
  const Eigen::RowVectorXd roots = gains.cwiseSqrt();
  const double expected = shares.sum();
  const double constant = log_growth(psi, 1) - log_growth(psi, 2) / 2;
  for (Index i = 0; i < rows.rows(); ++i) {
    const double length = rows.row(i).cwiseAbs2().dot(length_weights);
    const double square = length > expected ? expected / length : 1;
    vectors_.row(i) = (std::sqrt(square) * rows.row(i).cwiseProduct(roots)).cast<float>();
    own_[i] = static_cast<float>(constant / 2 - square * rows.row(i).cwiseAbs2().dot(own_weights));
  }
}

MatrixOf<float> RoughFactors::scores(const RoughFactors& others) const {
  MatrixOf<float> result = multiply(vectors_, others.vectors_.transpose());
  for (Index i = 0; i < result.rows(); ++i)
    result.row(i).array() += others.own_.transpose().array() + own_[i];
  return result;
}

Eigen::VectorXf RoughFactors::paired_scores(const RoughFactors& others) const {
  return vectors_.cwiseProduct(others.vectors_).rowwise().sum() + own_ + others.own_;
}

}  // namespace lingauss
