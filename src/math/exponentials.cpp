#include "math/exponentials.h"

#include <bit>
#include <cstdint>
#include <numbers>

#include "base/simd.h"

namespace lingauss {

// With x = k log 2 + r and |r| under 0.35, e^x is 2^k times Taylor's series in r.
void exponentiate(std::span<double> values) {
  constexpr int kTerms = 13;  // The next is under 1e-17.
  // log 2 in two parts, the first so short that its multiples are exact.
  constexpr double kHigh = 0x1.62e42feep-1;
  constexpr double kLow = 0x1.a39ef35793c76p-33;
  // Adding this leaves the nearest whole number in the lowest bits.
  constexpr double kRounding = 0x1.8p52;
  with_simd([=]<int Bytes>() {
    for (double& value : values) {
      const double shifted = value * std::numbers::log2e + kRounding;
      const double whole = shifted - kRounding;
      const double rest = value - whole * kHigh - whole * kLow;
      double sum = 1;
#pragma GCC unroll 13
      for (int term = kTerms; term > 0; --term) sum = 1 + rest * (1.0 / term) * sum;
      value = std::bit_cast<double>(std::bit_cast<std::uint64_t>(sum) +
                                    (std::bit_cast<std::uint64_t>(shifted) << 52U));
    }
  });
}

}  // namespace lingauss
