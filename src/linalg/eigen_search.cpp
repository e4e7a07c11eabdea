#include "linalg/eigen_search.h"

#include <cmath>

#include "linalg/decompositions.h"
#include "linalg/products.h"
#include "linalg/thin_product.h"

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

/// Lanczos's recurrence from each of some rows, for the part of a matrix that is orthogonal to known vectors.
/// The runs are independent, and share only their products.
struct LanczosRuns {
  /// `known` has orthonormal columns.
  LanczosRuns(const EigenSearch::Product& product, const Matrix& known, Matrix starts, Index steps,
              const Execution& execution)
      : diagonals(starts.rows(), steps), lengths(starts.rows(), steps) {
    constexpr double kRounding = 1e-13;  // What is left of a row once its run has spanned all it can reach.
    Matrix next = std::move(starts);
    Vector before = next.rowwise().norm();
    for (Index j = 0; j < steps; ++j) {
      gemm(-1.0, multiply(next, known, execution), known.transpose(), 1.0, next, execution);
      for (Index k = 0; k < next.rows(); ++k) {
        const double length = next.row(k).norm();
        lengths(k, j) = length > kRounding * before[k] ? length : 0;
        next.row(k) *= lengths(k, j) > 0 ? 1 / length : 0;
      }
      vectors.push_back(std::move(next));
      next = product(vectors[j]);
      for (Index k = 0; k < next.rows(); ++k) {
        before[k] = next.row(k).norm();
        diagonals(k, j) = next.row(k).dot(vectors[j].row(k));
        next.row(k) -= diagonals(k, j) * vectors[j].row(k);
        if (j > 0) next.row(k) -= lengths(k, j) * vectors[j - 1].row(k);
      }
    }
  }

  /// The lower triangle of the matrix in the basis of run k.
  [[nodiscard]] Matrix tridiagonal(Index k) const {
    Matrix matrix = Matrix::Zero(diagonals.cols(), diagonals.cols());
    for (Index j = 0; j < matrix.rows(); ++j) {
      matrix(j, j) = diagonals(k, j);
      if (j > 0) matrix(j, j - 1) = lengths(k, j);
    }
    return matrix;
  }

  /// For each step, every run's vector.
  std::vector<Matrix> vectors;
  Matrix diagonals;
  /// Of each vector, before it was normalised.
  Matrix lengths;
};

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

void EigenSearch::step() { extend(orthonormalise(residuals_)); }

void EigenSearch::extend(const Matrix& fresh) {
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
  errors_.resize(count);
  for (Index k = 0; k < count; ++k) {
    // Rounding leaves every residual at some 1e-16 of the largest eigenvalue.
    const double residual = residuals_.row(k).norm() - 1e-14 * spectrum_.values[0];
    errors_[k] = residual > 0 ? residual / (spectrum_.values[k] + residual) : 0;
    if (k < wanted_) error_ = std::max(error_, errors_[k]);
  }
  if (!restart) return;
  basis_ = std::move(vectors);
  images_ = std::move(images);
}

void EigenSearch::deep_step(Index depth, double tolerance) {
  std::vector<Index> open;
  for (Index k = 0; k < residuals_.rows(); ++k) {
    if (errors_[k] > tolerance) open.push_back(k);
  }
  const LanczosRuns runs(product_, spectrum_.vectors, residuals_(open, Eigen::all), depth, *execution_);
  Matrix corrections = Matrix::Zero(std::ssize(open), basis_.cols());
  for (Index k = 0; k < corrections.rows(); ++k) {
    // The vector itself goes before its run, to which only its residual ties it.
    Matrix joined = Matrix::Zero(depth + 1, depth + 1);
    joined(0, 0) = spectrum_.values[open[k]];
    joined(1, 0) = runs.lengths(k, 0);
    joined.bottomRightCorner(depth, depth) = runs.tridiagonal(k);
    const Spectrum best = symmetric_eigen(std::move(joined));
    for (Index j = 0; j < depth; ++j) corrections.row(k) += best.vectors(j + 1, 0) * runs.vectors[j].row(k);
  }
  // Corrections that add nothing to the basis are no sign of convergence, as such residuals are.
  const Matrix fresh = orthonormalise(std::move(corrections));
  extend(fresh.rows() > 0 ? fresh : orthonormalise(residuals_));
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
  // Among the close eigenvalues of noise, depths of 8, 16 and 24 took 84, 105 and 128 products.
  constexpr Index kDepth = 8;
  constexpr Index kUsualDeepSteps = 14;
  constexpr Index kLeastDeepSize = 400;
  const Index size = symmetric.rows();
  const Index block = std::min(search_block(wanted), size);
  if (wanted == 0) return {Vector(), Matrix(size, 0)};
  if (size >= 100 && size >= 10 * block) {
    Random random(0);
    Matrix start =
        nearby.vectors.size() > 0 ? Matrix(nearby.vectors.transpose()) : standard_normal(block, size, random);
    EigenSearch search([&](const Matrix& rows) { return multiply_symmetric(rows, symmetric, execution); },
                       std::move(start), wanted, execution);
    // Either number of steps costs about as much as LAPACK.
    const Index steps = 3 * size / (2 * block);
    const Index deep_steps = size / (3 * block);
    const bool goes_deep = size >= kLeastDeepSize && deep_steps >= kUsualDeepSteps;
    if (search.converge_within(goes_deep ? kUsualDeepSteps : steps, tolerance)) return search.spectrum();
    for (Index step = 0; goes_deep && step < deep_steps; ++step) {
      search.deep_step(kDepth, tolerance);
      if (search.error() <= tolerance) return search.spectrum();
    }
  }
  const Spectrum spectrum = symmetric_eigen(symmetric, block);
  return {spectrum.values.cwiseMax(0.0), spectrum.vectors};
}

SpectralQuadrature rest_of_spectrum(const Matrix& symmetric, const Spectrum& leading,
                                    const std::vector<Index>& coordinates, Index nodes,
                                    const Execution& execution) {
  const Index count = std::ssize(coordinates);
  Matrix starts = Matrix::Zero(count, symmetric.rows());
  for (Index k = 0; k < count; ++k) starts(k, coordinates[k]) = 1;
  const LanczosRuns runs([&](const Matrix& rows) { return multiply_symmetric(rows, symmetric, execution); },
                         leading.vectors, std::move(starts), nodes, execution);
  SpectralQuadrature rest{Matrix(count, nodes), Matrix(count, nodes)};
  for (Index k = 0; k < count; ++k) {
    const Spectrum own = symmetric_eigen(runs.tridiagonal(k));
    rest.nodes.row(k) = own.values;
    rest.weights.row(k) = (runs.lengths(k, 0) * own.vectors.row(0)).cwiseAbs2();
  }
  return rest;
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
