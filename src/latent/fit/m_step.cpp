#include "latent/fit/m_step.h"

#include "linalg/decompositions.h"
#include "linalg/products.h"

namespace lingauss {

ColumnRegression regress_columns(Matrix normal, const Matrix& cross, bool want_inverses) {
  const Index size = cross.rows();
  const bool shared = normal.rows() == 1;
  if (!shared) normal.middleCols(triangle(size), size) = cross.transpose();
  Matrix unused(2, normal.rows());
  PackedSolver(size).solve(
      normal, shared || want_inverses ? PackedSolver::Want::inverse : PackedSolver::Want::solution,
      &unused(0, 0), &unused(1, 0));
  Matrix coefficients = shared ? multiply(cross.transpose(), unpack_triangle(normal.data(), size))
                               : Matrix(normal.middleCols(triangle(size), size));
  return {std::move(coefficients), std::move(normal)};
}

Matrix latent_standardiser(const Matrix& moments) {
  constexpr double kLeastVariance = 1e-16;  // Rounding can leave an eigenvalue below 0.
  const Index rank = moments.rows() - 1;
  Matrix transform = Matrix::Identity(rank + 1, rank + 1);
  const Vector mean = moments.col(rank).head(rank) / moments(rank, rank);
  Matrix covariance = moments.topLeftCorner(rank, rank) / moments(rank, rank);
  add_gram(mean.transpose(), covariance, -1);
  // The symmetric root turns z no more than it must, so successive steps can be compared.
  Spectrum spectrum = symmetric_eigen(std::move(covariance));
  spectrum.vectors.array().rowwise() *= spectrum.values.transpose().array().max(kLeastVariance).sqrt().sqrt();
  transform.topLeftCorner(rank, rank) = gram(spectrum.vectors.transpose());
  transform.col(rank).head(rank) = mean;
  return transform;
}

double overrelaxed_noise(double noise, double after, double leverage) {
  // The leverage holds only near the present noise, so the step stays within this factor of EM's.
  constexpr double kFurthest = 8;
  constexpr double kLeastShare = 1e-3;  // A leverage can round to 1.
  after = std::max(after, 0.0);
  return std::clamp(noise + (after - noise) / std::max(1 - leverage, kLeastShare), after / kFurthest,
                    after * kFurthest);
}

}  // namespace lingauss
