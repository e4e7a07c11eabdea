#include "latent/e_step/factors.h"

#include <cmath>
#include <limits>

#include "linalg/decompositions.h"
#include "linalg/packed.h"
#include "linalg/products.h"

namespace lingauss {

LatentEstimate estimate_of(Factors factors, const Optimum& optimum) {
  const std::vector<double>& values = optimum.history;
  return {std::move(factors),
          values.back(),
          {values.begin() + (values.size() > 1 ? 1 : 0), values.end()},
          optimum.termination};
}

void transform_factors(Factors& factors, const Matrix& transform) {
  const Index rank = transform.cols() - 1;
  const Matrix moved = multiply(factors.loadings, transform.topRows(transform.rows() - 1));
  factors.loadings = moved.leftCols(rank);
  factors.mean += moved.col(rank);
  if (factors.uncertainty.size() == 0) return;
  Matrix uncertainty = Matrix::Zero(factors.uncertainty.rows(), triangle(rank + 1));
  for (Index j = 0; j < uncertainty.rows(); ++j) {
    if (factors.uncertainty.row(j).isZero(0)) continue;
    const Matrix before = unpack_triangle(&factors.uncertainty(j, 0), transform.rows());
    pack_triangle(multiply(transform.transpose(), multiply(before, transform)), &uncertainty(j, 0));
  }
  factors.uncertainty = std::move(uncertainty);
}

void turn_factors(Factors& factors, const Matrix& turn) {
  Matrix transform = Matrix::Zero(turn.rows() + 1, turn.cols() + 1);
  transform.topLeftCorner(turn.rows(), turn.cols()) = turn;
  transform(turn.rows(), turn.cols()) = 1;
  transform_factors(factors, transform);
}

void turn_to_principal_axes(Factors& factors) {
  turn_factors(factors, symmetric_eigen(gram(factors.whitened_loadings())).vectors);
}

Vector ParameterLayout::lower_bounds(double least_noise) const {
  Vector bounds =
      Vector::Constant(columns_ * (rank_ + 1) + noises_, -std::numeric_limits<double>::infinity());
  bounds.tail(noises_).setConstant(std::log(least_noise));
  return bounds;
}

Vector ParameterLayout::flatten(const Factors& factors) const {
  Matrix coefficients(columns_, rank_ + 1);
  coefficients.leftCols(rank_) = factors.loadings;
  coefficients.col(rank_) = factors.mean;
  return join(coefficients, factors.noise.head(noises_).array().log());
}

Factors ParameterLayout::unflatten(const Vector& point) const {
  const Eigen::Map<const Matrix> coefficients(point.data(), columns_, rank_ + 1);
  const Vector noise = point.tail(noises_).array().exp();
  return {coefficients.leftCols(rank_), coefficients.col(rank_),
          noises_ == columns_ ? noise : Vector::Constant(columns_, noise[0])};
}

Vector ParameterLayout::join(const Matrix& coefficients, const Vector& noise) {
  Vector joined(coefficients.size() + noise.size());
  std::copy_n(coefficients.data(), coefficients.size(), joined.data());
  joined.tail(noise.size()) = noise;
  return joined;
}

}  // namespace lingauss
