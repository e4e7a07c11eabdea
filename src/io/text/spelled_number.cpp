#include "io/text/spelled_number.h"

#include "io/text/input.h"

namespace lingauss {

std::optional<SpelledNumber> parse_spelled_number(std::string_view cell) {
  if (const std::optional<double> value = parse_number(cell))
    return SpelledNumber{*value, cell.find('.') == std::string_view::npos ? '\0' : '.'};

  constexpr std::string_view kMinusSign = "\u2212";
  constexpr std::string_view kGroupMarks[] = {",", ".", " ", "'", "\u00a0", "\u202f", "\u2019"};
  const auto is_digit = [](char byte) { return byte >= '0' && byte <= '9'; };
  const auto digits_in_front = [&](std::string_view text) {
    return static_cast<std::size_t>(std::ranges::find_if_not(text, is_digit) - text.begin());
  };
  std::string plain;
  const auto move_to_plain = [&](std::size_t count) {
    plain += cell.substr(0, count);
    cell.remove_prefix(count);
  };
  if (cell.starts_with(kMinusSign)) {
    plain += '-';
    cell.remove_prefix(kMinusSign.size());
  } else if (cell.starts_with('-') || cell.starts_with('+')) {
    move_to_plain(1);
  }
  const std::size_t leading = digits_in_front(cell);
  const bool may_be_grouped = leading >= 1 && leading <= 3 && cell[0] != '0';
  move_to_plain(leading);

  // The last point or comma is the decimal mark, so any group ends at or before it.
  SpelledNumber number;
  number.is_ambiguous = may_be_grouped && cell.size() == 4 && cell[0] == ',';
  const auto* const group_mark =
      std::ranges::find_if(kGroupMarks, [&](std::string_view mark) { return cell.starts_with(mark); });
  while (may_be_grouped && group_mark != std::end(kGroupMarks) && cell.starts_with(*group_mark) &&
         cell.find_last_of(".,") != 0 && digits_in_front(cell.substr(group_mark->size())) == 3) {
    cell.remove_prefix(group_mark->size());
    move_to_plain(3);
    if (cell.starts_with(*group_mark) && cell.find_last_of(".,") == 0) return std::nullopt;
  }
  if (cell.starts_with(',') || cell.starts_with('.')) {
    number.decimal_mark = cell[0];
    plain += '.';
    cell.remove_prefix(1);
  }
  const std::optional<double> value = parse_number(plain.append(cell));
  if (!value) return std::nullopt;
  number.value = *value;
  return number;
}

}  // namespace lingauss
