#pragma once

#include <algorithm>
#include <cmath>

namespace lingauss {

/// log(1 + e^x)
inline double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

inline double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

}  // namespace lingauss
