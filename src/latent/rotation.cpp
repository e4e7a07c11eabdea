#include "latent/rotation.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <numeric>

#include "compute/parallel.h"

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

}  // namespace

Matrix best_rotation(const Matrix& loadings, FactorRotation rotation, const Execution& execution) {
  constexpr int kMostSweeps = 2000;  // Tens are usual.
  constexpr double kSettled = 1e-9;  // Radians.
  const double centring = rotation == FactorRotation::varimax ? 1 : 0;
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
  const Vector strengths = factors.leftCols(loadings.rows()).rowwise().squaredNorm();
  std::vector<Index> order(factors.rows());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](Index a, Index b) { return strengths[a] > strengths[b]; });
  Matrix turn(rank, rank);
  for (Index k = 0; k < rank; ++k) turn.col(k) = factors.row(order[k]).tail(rank);
  return turn;
}

}  // namespace lingauss
