#include "identity/sets/diagonal_form.h"

#include <cmath>
#include <numeric>

#include "linalg/decompositions.h"
#include "linalg/products.h"

namespace lingauss {

DiagonalForm DiagonalForm::then(const DiagonalForm& inner, const Execution& execution) const {
  return {origin + multiply_vector(basis, inner.origin), multiply(projection, inner.projection, execution),
          multiply(basis, inner.basis, execution), inner.psi, log_within + inner.log_within};
}

DiagonalForm diagonalize(Vector origin, Matrix between, Matrix within, const Execution& execution) {
  // With W = L L', the eigenvectors U of L^-1 B L'^-1 give V = L'^-1 U and W V = L U.
  const Matrix lower = cholesky(std::move(within));
  solve_lower(lower, between);
  between.transposeInPlace();
  solve_lower(lower, between);
  auto [values, vectors] = symmetric_eigen(std::move(between));
  Matrix basis = multiply(lower, vectors, execution);
  solve_lower_transposed(lower, vectors);
  return {std::move(origin), std::move(vectors), std::move(basis), values.cwiseMax(0),
          log_determinant(lower)};
}

DiagonalForm diagonal_form_of(const JointBayesian& model) {
  const JointBayesian::Parameters& parameters = model.parameters();
  // |W|, on the directions kept, is the squared volume of the basis. Householder's QR finds it accurately
  // whatever the columns' units are, provided that the largest rows come first.
  const Vector sizes = parameters.basis.rowwise().squaredNorm();
  std::vector<Index> order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](Index a, Index b) { return sizes[a] > sizes[b]; });
  const Matrix upper = thin_qr(parameters.basis(order, Eigen::all)).upper.cwiseAbs();
  return {parameters.mean, parameters.projection, parameters.basis, parameters.between_variances,
          log_determinant(upper)};
}

Index zero_negligible(Vector& psi) {
  // A direction this weak moves no score by more than 1e-9, or is rounding beside the strongest.
  const double negligible = std::max(1e-10, 1e-15 * psi[0]);
  const Index idle = (psi.array() <= negligible).count();
  psi.tail(idle).setZero();
  return idle;
}

JointBayesian to_model(DiagonalForm form, Vector residual_deviations) {
  const Index idle = zero_negligible(form.psi);
  if (idle > 1) {
    // Any rotation of these directions would do, so take the principal axes of their variation.
    const Matrix axes = residual_deviations.cwiseInverse().asDiagonal() * form.basis.rightCols(idle);
    const Matrix rotation = symmetric_eigen(gram(axes)).vectors;
    form.projection.rightCols(idle) = multiply(form.projection.rightCols(idle), rotation);
    form.basis.rightCols(idle) = multiply(form.basis.rightCols(idle), rotation);
  }
  const Vector signs = canonical_signs(residual_deviations.cwiseInverse().asDiagonal() * form.basis);
  return JointBayesian({std::move(form.origin), form.projection * signs.asDiagonal(),
                        form.basis * signs.asDiagonal(), std::move(form.psi),
                        std::move(residual_deviations)});
}

double log_growth(const Eigen::Ref<const Vector>& psi, double samples) {
  double sum = 0;
  double product = 1;
  for (const double variance : psi) {
    product *= 1 + samples * variance;
    if (product > 1e100) {
      sum += std::log(product);
      product = 1;
    }
  }
  return sum + std::log(product);
}

}  // namespace lingauss
