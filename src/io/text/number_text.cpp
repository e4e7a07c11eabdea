#include "io/text/number_text.h"

#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstring>

namespace lingauss {
namespace {

constexpr int kMostDecimals = 10;

constexpr auto kPowersOfTen = [] {
  std::array<std::uint64_t, kMostDecimals + 1> powers{1};
  for (int i = 1; i <= kMostDecimals; ++i) powers[i] = 10 * powers[i - 1];
  return powers;
}();

constexpr auto kDigitPairs = [] {
  std::array<std::array<char, 2>, 100> pairs{};
  for (int i = 0; i < 100; ++i) pairs[i] = {static_cast<char>('0' + i / 10), static_cast<char>('0' + i % 10)};
  return pairs;
}();

}  // namespace

// `std::to_chars` took a fifth of the time of scoring a list of trials. Scores are of moderate size, where
// 64-bit integers hold the same search exactly, in under half the time.
char* write_number(char* out, float value) {
  constexpr int kFractionBits = 23;
  constexpr int kExponentBias = 127;
  const float size = std::abs(value);
  const auto bits = std::bit_cast<std::uint32_t>(size);
  const std::uint32_t fraction_bits = bits & ((1U << kFractionBits) - 1);
  // Outside this range an exponent may be shorter, and a power of two has a closer neighbour on one side.
  if (!(size >= 1e-3F && size < 1e5F) || fraction_bits == 0)
    return std::to_chars(out, out + kNumberBytes, value).ptr;

  // size = m / 2^shift. With the fewest decimals for which 10^decimals > 2^shift, the numbers that round to
  // `size` span between 1 and 10 units of the last decimal. So at most one of them ends in 0, and is then the
  // shortest; otherwise the nearest is. 1233 / 4096 is log10(2).
  const int shift = kExponentBias + kFractionBits - static_cast<int>(bits >> kFractionBits);
  const int decimals = (shift * 1233 >> 12) + 1;
  const std::uint64_t unit = kPowersOfTen[decimals];
  const std::uint64_t scaled = (fraction_bits | 1U << kFractionBits) * unit;
  const std::uint64_t rounder = ((scaled + unit / 2) >> shift) / 10 * 10;
  // As 0 or 1, since a branch on it would be a coin toss.
  const std::uint64_t is_rounder = rounder << shift > scaled - unit / 2 ? 1 : 0;
  const std::uint64_t nearest_even =
      (scaled + (std::uint64_t{1} << (shift - 1)) - 1 + (scaled >> shift & 1)) >> shift;

  const auto whole = static_cast<std::uint32_t>(size);
  *out = '-';
  out += value < 0 ? 1 : 0;
  out = std::to_chars(out, out + kMostDecimals, whole).ptr;
  std::uint64_t fraction = (nearest_even + is_rounder * (rounder - nearest_even) - whole * unit) *
                           kPowersOfTen[kMostDecimals - decimals];
  if (fraction == 0) return out;
  *out++ = '.';
  for (int at = kMostDecimals - 2; at >= 0; at -= 2, fraction /= 100)
    std::memcpy(out + at, kDigitPairs[fraction % 100].data(), 2);
  out += decimals - is_rounder;
  while (out[-1] == '0') --out;
  return out;
}

char* write_number(char* out, double value) { return std::to_chars(out, out + kNumberBytes, value).ptr; }

}  // namespace lingauss
