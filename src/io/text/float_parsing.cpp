#include "io/text/float_parsing.h"

#include <cerrno>
#include <clocale>
#include <cmath>
#include <cstdlib>
#include <string>

#ifdef __APPLE__
#include <xlocale.h>
#endif

namespace lingauss {

std::optional<double> parse_double_by_strtod(std::string_view text) {
  // strtod would also take leading space, a plus sign and hexadecimal digits.
  const std::string_view size = text.substr(text.starts_with('-') ? 1 : 0);
  if (size.find_first_of("0123456789.iInN") != 0 || size.starts_with("0x") || size.starts_with("0X")) {
    return std::nullopt;
  }
  static auto* const c_locale = newlocale(LC_ALL_MASK, "C", nullptr);
  const std::string terminated(text);
  char* end = nullptr;
  errno = 0;
  const double value = strtod_l(terminated.c_str(), &end, c_locale);
  // A subnormal number is in range, though strtod reports it.
  const bool is_out_of_range = errno == ERANGE && (value == 0 || std::isinf(value));
  if (is_out_of_range || end != terminated.c_str() + terminated.size()) return std::nullopt;
  return value;
}

}  // namespace lingauss
