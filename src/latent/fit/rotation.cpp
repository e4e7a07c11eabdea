#include "latent/fit/rotation.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <numeric>

#include "latent/fit/oblique_rotation.h"
#include "linalg/decompositions.h"
#include "linalg/products.h"

namespace lingauss {
namespace {

/// Turns two factors in their plane to the best angle, which it returns. With p = (x + iy)^2 for each column,
/// a turn by t changes the criterion as Re(e^-4it (sum p^2 - centring (sum p)^2 / d)). The `carried` values
/// after the d loadings are turned with them.
double turn_pair(double* x, double* y, Index size, Index carried, double centring) {
  constexpr double kFlat = 1e-12;  // A smaller swing is rounding, and its angle is arbitrary.
  std::complex<double> sum;
  std::complex<double> squares;
  double scale = 0;
  for (Index j = 0; j < size; ++j) {
    const double real = x[j] * x[j] - y[j] * y[j];
    const double imaginary = 2 * x[j] * y[j];
    sum += std::complex(real, imaginary);
    squares += std::complex(real * real - imaginary * imaginary, 2 * real * imaginary);
    scale += real * real + imaginary * imaginary;
  }
  const std::complex<double> swing = squares - centring / static_cast<double>(size) * sum * sum;
  if (std::abs(swing) <= kFlat * scale) return 0;
  const double angle = std::arg(swing) / 4;
  const double cosine = std::cos(angle);
  const double sine = std::sin(angle);
  for (Index j = 0; j < size + carried; ++j) {
    const double turned = cosine * x[j] + sine * y[j];
    y[j] = cosine * y[j] - sine * x[j];
    x[j] = turned;
  }
  return angle;
}

std::vector<Index> descending_order(const Vector& strengths) {
  std::vector<Index> order(strengths.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](Index a, Index b) { return strengths[a] > strengths[b]; });
  return order;
}

/// The R for which the loadings W R best meet quartimax, or else varimax.
Matrix orthogonal_rotation(const Matrix& loadings, FactorRotation rotation, const Execution& execution) {
  constexpr int kMostSweeps = 2000;  // Tens are usual.
  constexpr double kSettled = 1e-9;  // Radians.
  const double centring = rotation == FactorRotation::quartimax ? 0 : 1;
  const Index rank = loadings.cols();
  Matrix factors(rank, loadings.rows() + rank);
  factors.leftCols(loadings.rows()) = loadings.transpose();
  factors.rightCols(rank).setIdentity();
  for (int sweep = 0; sweep < kMostSweeps; ++sweep) {
    poll(execution);
    double largest = 0;
    for (Index a = 0; a < factors.rows(); ++a) {
      for (Index b = 0; b < a; ++b) {
        largest = std::max(
            largest, std::abs(turn_pair(&factors(b, 0), &factors(a, 0), loadings.rows(), rank, centring)));
      }
    }
    if (largest < kSettled) break;
  }
  return factors.rightCols(rank).transpose();
}

/// Loadings in which each column of the table has a communality of 1, unless it has none.
Matrix kaiser_normalised(Matrix loadings) {
  for (auto row : loadings.rowwise()) row.normalize();
  return loadings;
}

/// `weighed` are the loadings as the criterion sees them, and `varimax` is their rotation.
ObliqueRotation oblique_rotation(const Matrix& loadings, const Matrix& weighed, const Matrix& varimax,
                                 FactorRotation rotation, const Execution& execution) {
  if (rotation == FactorRotation::promax) {
    ObliqueRotation found = promax(multiply(loadings, varimax));
    found.turn = multiply(varimax, found.turn);
    return found;
  }
  // The criterion has local minima. R starts from the unrotated factors.
  ObliqueRotation one = oblimin(weighed, Matrix::Identity(varimax.rows(), varimax.cols()), execution);
  ObliqueRotation other = oblimin(weighed, varimax, execution);
  return other.criterion < one.criterion ? other : one;
}

}  // namespace

Matrix rotate_factors(Factors& factors, FactorRotation rotation, bool kaiser, const Execution& execution,
                      std::vector<Message>& warnings) {
  constexpr double kAbsent = 1e-12;  // Of a column's variance. Such a factor has no direction to turn.
  if (rotation == FactorRotation::none) return {};
  const Index rank = (factors.loadings.colwise().squaredNorm().array() > kAbsent).count();
  if (rank < 2) return {};
  const Matrix loadings = factors.loadings.leftCols(rank);
  const Matrix weighed = kaiser ? kaiser_normalised(loadings) : loadings;
  Matrix turn = orthogonal_rotation(weighed, rotation, execution);
  Matrix correlations = Matrix::Identity(rank, rank);
  const bool is_oblique = rotation == FactorRotation::oblimin || rotation == FactorRotation::promax;
  if (is_oblique) {
    const ObliqueRotation found = oblique_rotation(loadings, weighed, turn, rotation, execution);
    if (!found.converged)
      warnings.emplace_back("The rotation did not settle, so its loadings are rough. Use fewer factors.");
    turn = found.turn * canonical_signs(multiply(loadings, found.turn)).asDiagonal();
    solve_cholesky(cholesky(gram(turn)), correlations);
  }
  const std::vector<Index> order =
      descending_order(gram(multiply(loadings, turn)).cwiseProduct(correlations).rowwise().sum());
  Matrix whole_turn = Matrix::Identity(factors.rank(), factors.rank());
  Matrix whole_correlations = whole_turn;
  whole_turn.topLeftCorner(rank, rank) = turn(Eigen::all, order);
  whole_correlations.topLeftCorner(rank, rank) = correlations(order, order);
  mirror_lower(whole_correlations);
  whole_correlations.diagonal().setOnes();
  turn_factors(factors, multiply(whole_turn, cholesky(whole_correlations)));
  return is_oblique ? whole_correlations : Matrix();
}

}  // namespace lingauss
