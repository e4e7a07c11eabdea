#include "math/distributions.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "math/truncated_normal.h"

#ifdef __APPLE__
extern "C" double lgamma_r(double, int*);  // Its header declares this only under _REENTRANT.
#endif

namespace lingauss {

double log_gamma(double x) {
  int sign = 0;
  return lgamma_r(x, &sign);
}

double normal_cdf(double z) { return std::erfc(-z / std::numbers::sqrt2) / 2; }

double normal_quantile(double share) { return TruncatedNormal().quantile(share); }

// This is the regularised incomplete gamma function Q(a, x).
double chi_square_tail(double value, double freedom) {
  constexpr double kRounding = 4 * std::numeric_limits<double>::epsilon();
  const double a = freedom / 2;
  const double x = value / 2;
  if (x <= 0) return 1;
  if (std::isinf(x)) return 0;
  const double factor = std::exp(a * std::log(x) - x - log_gamma(a));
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
