#pragma once

#include <span>

namespace lingauss {

/// Replaces each x by e^x, to within a few units of rounding, for x from -700 to 700. It uses the widest
/// vectors that the processor has, which neither the C library nor Eigen does.
void exponentiate(std::span<double> values);

}  // namespace lingauss
