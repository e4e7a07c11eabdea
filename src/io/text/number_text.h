#pragma once

#include <cstddef>
#include <string>

// The shortest text that reads back as the same number, as `std::to_chars` gives it.

namespace lingauss {

/// The room that `write_number` needs, some of which it may use as scratch space.
inline constexpr std::size_t kNumberBytes = 24;

/// Returns the end of the text.
char* write_number(char* out, float value);
char* write_number(char* out, double value);

template <class T>
void append_number(std::string& out, T value) {
  char digits[kNumberBytes];
  out.append(digits, write_number(digits, value) - digits);
}

}  // namespace lingauss
