#include "related/blend.h"

#include <algorithm>
#include <cmath>

#include "linalg/products.h"

namespace lingauss {
namespace {

/// Minimises w'Gw by moving weight between two members at a time.
Vector best_on_simplex(const Matrix& products) {
  constexpr int kSweeps = 30;
  const Index size = products.rows();
  Index best = 0;
  products.diagonal().minCoeff(&best);
  Vector weights = Vector::Unit(size, best);
  for (int sweep = 0; sweep < kSweeps; ++sweep) {
    for (Index a = 0; a < size; ++a) {
      for (Index b = 0; b < a; ++b) {
        const double curvature = products(a, a) + products(b, b) - 2 * products(a, b);
        if (!(curvature > 0)) continue;
        const double move =
            std::clamp((products.row(b) - products.row(a)).dot(weights) / curvature, -weights[a], weights[b]);
        weights[a] += move;
        weights[b] -= move;
      }
    }
  }
  return weights;
}

}  // namespace

ColumnBlend::ColumnBlend(const Matrix& residuals, const std::vector<Index>& columns,
                         const std::vector<int>& halves, Vector importances)
    : importances_(std::move(importances)) {
  products_.fill(Products(importances_.size(), Matrix::Zero(residuals.cols(), residuals.cols())));
  counts_.fill(Vector::Zero(importances_.size()));
  for (Index i = 0; i < residuals.rows(); ++i) {
    for (Index a = 0; a < residuals.cols(); ++a)
      products_[halves[i]][columns[i]].row(a) += residuals(i, a) * residuals.row(i);
    ++counts_[halves[i]][columns[i]];
  }
}

Matrix ColumnBlend::weights_for(const Products& products, const Vector& counts,
                                const std::vector<Index>& members) {
  // Each column also gets this many cells like those of all columns, on the scale of its own best member.
  constexpr double kPriorCells = 30;
  const Index size = std::ssize(members);
  Matrix pooled = Matrix::Zero(size, size);
  for (Index j = 0; j < counts.size(); ++j) {
    const Matrix own = products[j](members, members);
    if (own.trace() > 0) pooled += counts[j] * own / own.trace();
  }
  if (pooled.diagonal().minCoeff() > 0) pooled /= pooled.diagonal().minCoeff();
  Matrix weights(counts.size(), size);
  for (Index j = 0; j < counts.size(); ++j) {
    const Matrix own = products[j](members, members);
    const double least = counts[j] > 0 ? own.diagonal().minCoeff() / counts[j] : 1;
    weights.row(j) = best_on_simplex(own + kPriorCells * least * pooled);
  }
  return weights;
}

Matrix ColumnBlend::weights(const std::vector<Index>& members) const {
  Products both = products_[0];
  for (std::size_t j = 0; j < both.size(); ++j) both[j] += products_[1][j];
  return weights_for(both, counts_[0] + counts_[1], members);
}

double ColumnBlend::log_error(const std::vector<Index>& members) const {
  constexpr double kLeastError = 1e-12;  // The residuals are in deviations.
  Vector errors = Vector::Zero(importances_.size());
  for (const int half : {0, 1}) {
    const Matrix weights = weights_for(products_[1 - half], counts_[1 - half], members);
    for (Index j = 0; j < errors.size(); ++j) {
      const Vector own = weights.row(j);
      errors[j] += own.dot(multiply_vector(Matrix(products_[half][j](members, members)), own));
    }
  }
  const Eigen::ArrayXd counts = counts_[0] + counts_[1];
  const Eigen::ArrayXd shares = (counts > 0).select(importances_.array(), 0.0);
  if (!(shares.sum() > 0)) return 0;
  return (shares * (errors.array() / counts.max(1.0)).max(kLeastError).log()).sum() / (2 * shares.sum());
}

}  // namespace lingauss
