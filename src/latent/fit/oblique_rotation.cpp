#include "latent/fit/oblique_rotation.h"

#include <cmath>
#include <limits>

#include "linalg/decompositions.h"
#include "linalg/products.h"

namespace lingauss {
namespace {

/// Quartimin at the factors' axes T, whose columns have length 1, so that U = T'^-1.
struct Quartimin {
  Quartimin(const Matrix& loadings, Matrix given_axes) : axes(std::move(given_axes)) {
    axes.colwise().normalize();
    Matrix root = gram(axes);
    if (!try_cholesky(root)) return;
    Matrix inverse = axes.transpose();
    solve_cholesky(root, inverse);
    turn = inverse.transpose();
    // f = sum over the columns and the pairs of factors of L_ja^2 L_jb^2 / 2
    const Matrix pattern = multiply(loadings, turn);
    const Matrix squares = pattern.array().square();
    const Matrix others = (-squares).colwise() + squares.rowwise().sum();
    value = squares.cwiseProduct(others).sum() / 4;
    // df/dT = -U (df/dL)' L, less what would change the axes' lengths
    const Matrix slopes = pattern.cwiseProduct(others);
    gradient = -multiply(turn, multiply(slopes.transpose(), pattern));
    const Vector along = axes.cwiseProduct(gradient).colwise().sum();
    gradient -= axes * along.asDiagonal();
  }

  Matrix axes;
  Matrix turn;
  double value = std::numeric_limits<double>::infinity();
  Matrix gradient;
};

}  // namespace

ObliqueRotation oblimin(const Matrix& loadings, const Matrix& start, const Execution& execution) {
  constexpr int kMostSteps = 20'000;  // Hundreds are usual.
  constexpr int kMostHalvings = 40;
  constexpr double kSettled =
      1e-8;  // Of the criterion's scale. Rounding hides the gains of a smaller gradient.
  const double scale = loadings.rowwise().squaredNorm().squaredNorm();
  Quartimin here(loadings, start);
  double length = 1 / scale;
  for (int step = 0; step < kMostSteps; ++step) {
    poll(execution);
    const double slope = here.gradient.squaredNorm();
    if (std::sqrt(slope) <= kSettled * scale) return {here.turn, here.value};
    length *= 2;
    for (int halvings = 0;; ++halvings, length /= 2) {
      if (halvings == kMostHalvings) return {here.turn, here.value};
      // Armijo's rule
      if (Quartimin next(loadings, here.axes - length * here.gradient);
          here.value - next.value > slope * length / 2) {
        here = std::move(next);
        break;
      }
    }
  }
  return {here.turn, here.value, false};
}

ObliqueRotation promax(const Matrix& loadings) {
  // The regression of the loadings' signed fourth powers on them
  const Matrix target = loadings.array() * loadings.array().abs().cube();
  Matrix turn = multiply(loadings.transpose(), target);
  turn.colwise().normalize();
  Matrix root = gram(loadings);
  const auto unchanged = [&] {
    return ObliqueRotation{Matrix::Identity(turn.rows(), turn.cols()), 0, false};
  };
  if (!try_cholesky(root)) return unchanged();
  solve_cholesky(root, turn);
  // Each factor is scaled to variance 1.
  root = gram(turn);
  if (!try_cholesky(root)) return unchanged();
  Matrix covariance = Matrix::Identity(turn.rows(), turn.cols());
  solve_cholesky(root, covariance);
  return {turn * covariance.diagonal().cwiseSqrt().asDiagonal()};
}

}  // namespace lingauss
