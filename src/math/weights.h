#pragma once

#include <cmath>

#include "lingauss/matrix.h"

// A mixture's weights.

namespace lingauss {

/// Replaces each row's logarithms by shares that add up to 1, and returns the logarithm of its sum.
inline Vector normalize_logarithms(View<double> logarithms) {
  Vector totals(logarithms.rows());
  for (Index i = 0; i < logarithms.rows(); ++i) {
    auto row = logarithms.row(i);
    const double highest = row.maxCoeff();
    row = (row.array() - highest).exp();
    const double sum = row.sum();
    row /= sum;
    totals[i] = highest + std::log(sum);
  }
  return totals;
}

/// Draws a place with the probability of its weight. `bits` gives 64 random bits.
template <class Weights, class Bits>
Index draw_place(const Weights& weights, Bits& bits) {
  double left = std::ldexp(static_cast<double>(bits() >> 11U), -53) * weights.sum();
  Index place = 0;
  for (; place + 1 < weights.size() && left >= weights[place]; ++place) left -= weights[place];
  return place;
}

}  // namespace lingauss
