#pragma once

#include <optional>
#include <string_view>

namespace lingauss {

/// A number with either decimal mark, and perhaps with groups of thousands, as a spreadsheet shows it.
struct SpelledNumber {
  double value = 0;
  /// '.' or ',', or 0 if it has none.
  char decimal_mark = 0;
  /// As in 1,234, whose comma could also part the thousands.
  bool is_ambiguous = false;
};
std::optional<SpelledNumber> parse_spelled_number(std::string_view cell);

}  // namespace lingauss
