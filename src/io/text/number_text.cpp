#include "io/text/number_text.h"

#include <algorithm>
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

/// The eight digits of a number below 10^8, one in each byte, the first in the lowest. The number is split in
/// halves three times, and each product divides all the parts at once: by 100 and by 10.
std::uint64_t eight_digits(std::uint32_t number) {
  const std::uint64_t fours = number / 10000 | std::uint64_t{number % 10000} << 32;
  const std::uint64_t hundreds = (fours * 10486 >> 20) & 0x0000007F0000007F;
  const std::uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
  const std::uint64_t tens = (twos * 103 >> 10) & 0x000F000F000F000F;
  return tens | (twos - 10 * tens) << 8;
}

void store_text(char* out, __uint128_t digits) {
  constexpr std::uint64_t kEightZeros = 0x3030303030303030;
  const std::uint64_t words[] = {static_cast<std::uint64_t>(digits) | kEightZeros,
                                 static_cast<std::uint64_t>(digits >> 64) | kEightZeros};
  std::memcpy(out, words, 8);
  std::memcpy(out + 8, words + 1, 8);
}

/// Writes number / 10^decimals without the zeros at either end, for a number from 1 to 10^9 - 1.
char* write_decimal(char* out, std::uint32_t number, int decimals) {
  constexpr std::uint32_t kNinthDigit = 100'000'000;
  // Sixteen digits, of which the first seven are zeros.
  const std::uint64_t first = std::uint64_t{number / kNinthDigit} << 56;
  const std::uint64_t last = eight_digits(number % kNinthDigit);
  const __uint128_t digits = __uint128_t{last} << 64 | first;
  const int point = 16 - decimals;
  const int begin = std::min(first != 0 ? 7 : 8 + std::countr_zero(last) / 8, point - 1);
  const int end = 16 - std::countl_zero(last) / 8;
  store_text(out, digits >> 8 * begin);
  out += point - begin;
  if (end <= point) return out;
  *out++ = '.';
  store_text(out, digits >> 8 * point);
  return out + (end - point);
}

}  // namespace

// `std::to_chars` took a fifth of the time of scoring a list of trials. Scores are of moderate size, where
// 64-bit integers hold the same search exactly, and the digits need no branch.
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
  const std::uint64_t rounder =
      std::uint64_t{static_cast<std::uint32_t>((scaled + unit / 2) >> shift) / 10} * 10;
  // As 0 or 1, since a branch on it would be a coin toss.
  const std::uint64_t is_rounder = rounder << shift > scaled - unit / 2 ? 1 : 0;
  const std::uint64_t nearest_even =
      (scaled + (std::uint64_t{1} << (shift - 1)) - 1 + (scaled >> shift & 1)) >> shift;

  *out = '-';
  return write_decimal(out + (value < 0 ? 1 : 0),
                       static_cast<std::uint32_t>(nearest_even + is_rounder * (rounder - nearest_even)),
                       decimals);
}

char* write_number(char* out, double value) { return std::to_chars(out, out + kNumberBytes, value).ptr; }

}  // namespace lingauss
