#include "latent/rotation.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <numeric>

#include "compute/parallel.h"

namespace lingauss {
namespace {

/// Turns two factors in their plane to the best angle, which it returns. With p = (x + iy)^2 for each column,
/// a turn by t changes the criterion as Re(e^-4it (sum p^2 - centring (sum p)^2 / d)).
double turn_pair(double* x, double* y, Index size, double centring) {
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
  if (std::abs(swing) <= 1e-12 * scale) return 0;
  const double angle = std::arg(swing) / 4;
  const double cosine = std::cos(angle);
  const double sine = std::sin(angle);
  for (Index j = 0; j < size; ++j) {
    const double turned = cosine * x[j] + sine * y[j];
    y[j] = cosine * y[j] - sine * x[j];
    x[j] = turned;
  }
  return angle;
}

}  // namespace

Matrix rotate_loadings(const Matrix& loadings, FactorRotation rotation, const Execution& execution) {
  constexpr int kMostSweeps = 2000;
  const double centring = rotation == FactorRotation::varimax ? 1 : 0;
  Matrix factors = loadings.transpose();
  for (int sweep = 0; sweep < kMostSweeps; ++sweep) {
    poll(execution);
    double largest = 0;
    for (Index a = 0; a < factors.rows(); ++a) {
      for (Index b = 0; b < a; ++b) {
        largest =
            std::max(largest, std::abs(turn_pair(&factors(b, 0), &factors(a, 0), factors.cols(), centring)));
      }
    }
    if (largest < 1e-9) break;
  }
  const Vector strengths = factors.rowwise().squaredNorm();
  std::vector<Index> order(factors.rows());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](Index a, Index b) { return strengths[a] > strengths[b]; });
  Matrix rotated(loadings.rows(), loadings.cols());
  for (Index k = 0; k < rotated.cols(); ++k) rotated.col(k) = factors.row(order[k]);
  return rotated;
}

}  // namespace lingauss
