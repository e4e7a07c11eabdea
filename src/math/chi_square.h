#pragma once

namespace lingauss {

/// The probability that a chi-square variable exceeds `value`. Its `freedom` is positive, and need not be
/// whole.
double chi_square_tail(double value, double freedom);

}  // namespace lingauss
