#pragma once

// The special functions, on the C library's erfc and lgamma_r. Boost.Math would be one more dependency of
// every build and of the R package, for two short functions.

namespace lingauss {

/// For x > 0. Unlike `std::lgamma` it writes no global, so threads can share it.
double log_gamma(double x);

double normal_cdf(double z);
/// Minus or plus infinity at 0 and 1.
double normal_quantile(double share);

/// The probability that a chi-square variable exceeds `value`. Its `freedom` is positive, and need not be
/// whole.
double chi_square_tail(double value, double freedom);

}  // namespace lingauss
