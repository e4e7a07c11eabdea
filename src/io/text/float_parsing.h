#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace lingauss {

/// As `parse_double`, through the C library.
std::optional<double> parse_double_by_strtod(std::string_view text);

/// The whole text as a number, in the syntax of `std::from_chars`, whatever the locale. libstdc++ implements
/// that with fast_float. That library is not used directly, since no wheel has its headers for `pip install`.
inline std::optional<double> parse_double(std::string_view text) {
#ifdef __cpp_lib_to_chars
  double value = 0;
  const char* end = std::to_address(text.end());
  const auto result = std::from_chars(std::to_address(text.begin()), end, value);
  if (result.ec != std::errc() || result.ptr != end) return std::nullopt;
  return value;
#else
  // libc++, and so Apple's toolchain, has `from_chars` for integers alone until release 20.
  return parse_double_by_strtod(text);
#endif
}

}  // namespace lingauss
