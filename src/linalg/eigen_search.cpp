#include "linalg/eigen_search.h"

#include <cmath>

#include "linalg/decompositions.h"
#include "linalg/products.h"

namespace lingauss {
namespace {

constexpr Index kBlocksInBasis = 4;
constexpr Index kBlocksAtRestart = 2;

void append_rows(Matrix& matrix, const Matrix& rows) {
  matrix.conservativeResize(matrix.rows() + rows.rows(), rows.cols());
  matrix.bottomRows(rows.rows()) = rows;
}

/// An orthonormal basis of the rows, less the directions in which their squares add up to `least` or less.
Matrix orthonormal_rows(const Matrix& rows, double least, const Execution& execution) {
  const Spectrum spectrum = symmetric_eigen(gram(rows.transpose(), execution));
  const Index kept = (spectrum.values.array() > least).count();
  Matrix basis = multiply(spectrum.vectors.leftCols(kept).transpose(), rows, execution);
  basis.array().colwise() /= spectrum.values.head(kept).array().sqrt();
  return basis;
}

Matrix orthonormal_float_rows(const MatrixOf<float>& rows, const Execution& execution) {
  constexpr double kFloatRounding = 1e-11;  // Of squares, relative to their sum.
  const Matrix exact = rows.cast<double>();
  return orthonormal_rows(exact, kFloatRounding * exact.squaredNorm(), execution);
}

}  // namespace

EigenSearch::EigenSearch(Product product, Matrix start, Index wanted, const Execution& execution)
    : product_(std::move(product)),
      wanted_(wanted),
      block_(std::min(start.rows(), start.cols())),
      execution_(&execution),
      basis_(0, start.cols()),
      images_(0, start.cols()),
      residuals_(std::move(start)) {}

/// An orthonormal basis of what the rows add to `basis_`. The second round mends the first one's rounding.
Matrix EigenSearch::orthonormalise(Matrix rows) const {
  for (Index i = 0; i < rows.rows(); ++i) rows.row(i).normalize();
  for (const double least : {1e-12, 0.25}) {
    gemm(-1.0, multiply(rows, basis_.transpose(), *execution_), basis_, 1.0, rows, *execution_);
    rows = orthonormal_rows(rows, least, *execution_);
  }
  return rows;
}

void EigenSearch::step() {
  const Matrix fresh = orthonormalise(std::move(residuals_));
  residuals_.resize(0, basis_.cols());
  error_ = 0;
  if (fresh.rows() == 0) return;
  append_rows(images_, product_(fresh));
  append_rows(basis_, fresh);
  const Spectrum ritz = symmetric_eigen(multiply(basis_, images_.transpose(), *execution_));
  const bool restart = basis_.rows() + block_ > kBlocksInBasis * block_;
  const Index count = std::min(block_, basis_.rows());
  const auto best = ritz.vectors.leftCols(restart ? kBlocksAtRestart * block_ : count).transpose();
  Matrix vectors = multiply(best, basis_, *execution_);
  Matrix images = multiply(best, images_, *execution_);
  spectrum_ = {ritz.values.head(count).cwiseMax(0.0), vectors.topRows(count).transpose()};
  residuals_ = images.topRows(count).array() -
               vectors.topRows(count).array().colwise() * ritz.values.head(count).array();
  for (Index k = 0; k < wanted_; ++k) {
    // Rounding leaves every residual at some 1e-16 of the largest eigenvalue.
    const double residual = residuals_.row(k).norm() - 1e-14 * spectrum_.values[0];
    if (residual > 0) error_ = std::max(error_, residual / (spectrum_.values[k] + residual));
  }
  if (!restart) return;
  basis_ = std::move(vectors);
  images_ = std::move(images);
}

bool EigenSearch::converge_within(Index steps, double tolerance) {
  for (Index done = 1; done <= steps; ++done) {
    const double before = error_;
    step();
    if (error_ <= tolerance) return true;
    if (done >= 3 && error_ * std::pow(std::min(error_ / before, 0.9), steps - done) > tolerance) break;
  }
  return false;
}

Spectrum leading_eigen(const Matrix& symmetric, Index wanted, double tolerance, const Execution& execution,
                       const Spectrum& nearby) {
  const Index size = symmetric.rows();
  const Index block = std::min(search_block(wanted), size);
  if (wanted == 0) return {Vector(), Matrix(size, 0)};
  if (size >= 100 && size >= 10 * block) {
    Random random(0);
    Matrix start =
        nearby.vectors.size() > 0 ? Matrix(nearby.vectors.transpose()) : standard_normal(block, size, random);
    EigenSearch search([&](const Matrix& rows) { return multiply(rows, symmetric, execution); },
                       std::move(start), wanted, execution);
    if (search.converge_within(3 * size / (2 * block), tolerance)) return search.spectrum();
  }
  const Spectrum spectrum = symmetric_eigen(symmetric, block);
  return {spectrum.values.cwiseMax(0.0), spectrum.vectors};
}

Matrix dominant_subspace(const MatrixOf<float>& rows, Index wanted, const Execution& execution) {
  constexpr int kPowerSteps = 2;  // Halko, Martinsson and Tropp (2011) find that one or two suffice.
  Random random(0);
  MatrixOf<float> weights = standard_normal(wanted, rows.rows(), random).cast<float>();
  for (int step = 0;; ++step) {
    const Matrix basis = orthonormal_float_rows(multiply(weights, rows, execution), execution);
    if (step == kPowerSteps) return basis.transpose();
    weights = multiply(MatrixOf<float>(basis.cast<float>()), rows.transpose(), execution);
  }
}

}  // namespace lingauss
