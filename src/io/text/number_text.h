#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

// The shortest text that reads back as the same number, as `std::to_chars` gives it.

namespace lingauss {

/// The room that writing a number needs, some of which may be used as scratch space.
inline constexpr std::size_t kNumberBytes = 24;

/// Returns the end of the text.
char* write_number(char* out, float value);
char* write_number(char* out, double value);

template <class T>
void append_number(std::string& out, T value) {
  char digits[kNumberBytes];
  out.append(digits, write_number(digits, value) - digits);
}

/// The digits of many floats, found together in a fifth of the time.
class FloatDigits {
 public:
  explicit FloatDigits(std::vector<float> values);

  /// As `write_number` of value `i`.
  char* write(char* out, std::size_t i) const;

 private:
  std::vector<float> values_;
  /// Eight digits before the point, and eight after it.
  std::vector<std::uint64_t> wholes_;
  std::vector<std::uint64_t> fractions_;
};

}  // namespace lingauss
