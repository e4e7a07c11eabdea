#include "math/chi_square.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

namespace lingauss {
namespace {

/// By Stirling's series, since std::lgamma writes to a global and so cannot serve several threads.
double stirling_log_gamma(double a) {
  constexpr double kLeastForSeries = 20;  // The first term left out is then under 1e-12.
  double product = 1;
  while (a < kLeastForSeries) {
    product *= a;
    a += 1;
  }
  const double series = (1.0 / 12 - (1.0 / 360 - 1 / (1260 * a * a)) / (a * a)) / a;
  return (a - 0.5) * std::log(a) - a + std::log(2 * std::numbers::pi) / 2 + series - std::log(product);
}

}  // namespace

// This is the regularised incomplete gamma function Q(a, x).
double chi_square_tail(double value, double freedom) {
  constexpr double kRounding = 4 * std::numeric_limits<double>::epsilon();
  const double a = freedom / 2;
  const double x = value / 2;
  if (x <= 0) return 1;
  if (std::isinf(x)) return 0;
  const double factor = std::exp(a * std::log(x) - x - stirling_log_gamma(a));
  if (x < a + 1) {
    // 1 - Q = factor (1 / a + x / (a (a + 1)) + ...)
    double term = 1 / a;
    double sum = term;
    for (int n = 1; term > kRounding * sum; ++n) sum += term *= x / (a + n);
    return std::max(0.0, 1 - factor * sum);
  }
  // Legendre's continued fraction, by Lentz's method.
  double below = 1 / (x + 1 - a);
  double above = std::numeric_limits<double>::infinity();
  double fraction = below;
  for (int n = 1; std::abs(above * below - 1) > kRounding; ++n) {
    const double numerator = n * (a - n);
    const double denominator = x + 1 - a + 2 * n;
    below = 1 / (denominator + numerator * below);
    above = denominator + numerator / above;
    fraction *= above * below;
  }
  return factor * fraction;
}

}  // namespace lingauss
