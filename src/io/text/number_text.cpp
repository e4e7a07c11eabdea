#include "io/text/number_text.h"

#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>
#include <utility>

#include "base/simd.h"

// `std::to_chars` took a fifth of the time of scoring a list of trials. Scores are of moderate size, where
// 64-bit integers hold the same search exactly, without a branch or a table, and so in SIMD lanes.

namespace lingauss {
namespace {

constexpr int kFractionBits = 23;
constexpr std::uint32_t kFractionMask = (1U << kFractionBits) - 1;

/// Below this range there are more than eight decimals, and above it an exponent may be shorter. A power of
/// two has a closer neighbour on one side.
bool is_moderate(float value) {
  return std::abs(value) >= 0.125F && std::abs(value) < 1e5F &&
         (std::bit_cast<std::uint32_t>(value) & kFractionMask) != 0;
}

/// The eight digits of a number below 10^8, one in each byte, the first in the lowest. The number is split in
/// halves three times, and each product divides all the parts at once: by 10,000, by 100 and by 10.
std::uint64_t eight_digits(std::uint64_t number) {
  const std::uint64_t myriads = number * 109951163 >> 40;
  const std::uint64_t fours = myriads | (number - 10000 * myriads) << 32;
  const std::uint64_t hundreds = (fours * 10486 >> 20) & 0x0000007F0000007F;
  const std::uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
  const std::uint64_t tens = (twos * 103 >> 10) & 0x000F000F000F000F;
  return tens | (twos - 10 * tens) << 8;
}

/// For an exponent below 8.
std::uint64_t power_of_ten(std::uint64_t exponent) {
  return (1 + 9 * (exponent & 1)) * (1 + 99 * (exponent >> 1 & 1)) * (1 + 9999 * (exponent >> 2 & 1));
}

/// Of a value that is not moderate, the digits mean nothing.
void find_digits(float value, std::uint64_t& whole_digits, std::uint64_t& fraction_digits) {
  constexpr std::uint64_t kExponentBias = 127;
  const std::uint64_t bits = std::bit_cast<std::uint32_t>(value);
  // |value| = significand / 2^shift. With the fewest decimals for which 10^decimals > 2^shift, the numbers
  // that round to it span between 1 and 10 units of the last decimal. So at most one of them ends in 0, and
  // is then the shortest; otherwise the nearest is. 1233 / 4096 is log10(2).
  const std::uint64_t significand = (bits & kFractionMask) | (kFractionMask + 1);
  const std::uint64_t shift = (kExponentBias + kFractionBits - (bits >> kFractionBits)) & 31;
  const std::uint64_t decimals = (shift * 1233 >> 12) + 1;
  const std::uint64_t unit = 10 * power_of_ten(decimals - 1);
  const std::uint64_t scaled = significand * unit;
  const std::uint64_t rounder = 10 * (((scaled + unit / 2) >> shift) * 0xCCCCCCCD >> 35);
  const std::uint64_t below = scaled >> shift;
  const std::uint64_t nearest_even = (2 * scaled - 1 + (below & 1)) >> shift;
  const std::uint64_t shortest = rounder << shift > scaled - unit / 2 ? rounder : (nearest_even + 1) / 2;
  const std::uint64_t whole = significand >> shift;
  whole_digits = eight_digits(whole);
  fraction_digits = eight_digits((shortest - whole * unit) * power_of_ten(8 - decimals));
}

void store_digits(char* out, std::uint64_t digits) {
  digits |= 0x3030303030303030;
  std::memcpy(out, &digits, sizeof digits);
}

char* write_digits(char* out, float value, std::uint64_t whole, std::uint64_t fraction) {
  if (!is_moderate(value)) return std::to_chars(out, out + kNumberBytes, value).ptr;
  *out = '-';
  out += value < 0 ? 1 : 0;
  const int leading_zeros = std::countr_zero(whole | std::uint64_t{1} << 56) >> 3;
  store_digits(out, whole >> 8 * leading_zeros);
  out += 8 - leading_zeros;
  if (fraction == 0) return out;
  *out = '.';
  store_digits(out + 1, fraction);
  return out + 9 - (std::countl_zero(fraction) >> 3);
}

}  // namespace

char* write_number(char* out, float value) {
  std::uint64_t whole = 0;
  std::uint64_t fraction = 0;
  find_digits(value, whole, fraction);
  return write_digits(out, value, whole, fraction);
}

char* write_number(char* out, double value) { return std::to_chars(out, out + kNumberBytes, value).ptr; }

FloatDigits::FloatDigits(std::vector<float> values)
    : values_(std::move(values)), wholes_(values_.size()), fractions_(values_.size()) {
  with_simd([count = values_.size(), numbers = values_.data(), wholes = wholes_.data(),
             fractions = fractions_.data()]<int Bytes>() {
    for (std::size_t i = 0; i < count; ++i) find_digits(numbers[i], wholes[i], fractions[i]);
  });
}

char* FloatDigits::write(char* out, std::size_t i) const {
  return write_digits(out, values_[i], wholes_[i], fractions_[i]);
}

}  // namespace lingauss
