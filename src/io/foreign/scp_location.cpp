#include "io/foreign/scp_location.h"

#include <charconv>
#include <utility>

namespace lingauss {
namespace {

std::optional<std::size_t> parse_position(std::string_view digits) {
  std::size_t value = 0;
  const char* end = std::to_address(digits.end());
  const auto result = std::from_chars(std::to_address(digits.begin()), end, value);
  return result.ec == std::errc() && result.ptr == end ? std::optional(value) : std::nullopt;
}

struct AxisPart {
  Index first;
  Index count;
};

/// The last position may lie up to `overshoot` past the end.
AxisPart part_of_axis(std::string_view range, Index size, Index overshoot, std::string_view noun) {
  if (range == ":") return {0, size};
  const std::size_t colon = range.find(':');
  const auto first = parse_position(range.substr(0, colon));
  const auto last = colon == std::string_view::npos ? std::nullopt : parse_position(range.substr(colon + 1));
  if (!first || !last || *first > *last) fail("the range ", in_quotes(range), " is not first:last");
  if (std::cmp_greater_equal(*first, size) || std::cmp_greater_equal(*last, size + overshoot))
    fail("the range ", range, " lies outside its ", counted(size, noun));
  return {static_cast<Index>(*first),
          std::min(static_cast<Index>(*last) + 1, size) - static_cast<Index>(*first)};
}

}  // namespace

ScpLocation::ScpLocation(std::string_view location) : object(location) {
  // A file's own name may end in brackets, but hardly with a colon and digits in them.
  if (const std::size_t open = location.rfind('[');
      open != std::string_view::npos && location.ends_with(']')) {
    const std::string_view inside = location.substr(open + 1, location.size() - open - 2);
    if (inside.find(':') != std::string_view::npos) {
      range = inside;
      object = location.substr(0, open);
    }
  }
  is_command = object.ends_with('|');
  source = object.substr(0, object.size() - (is_command ? 1 : 0));
  const std::size_t colon = object.rfind(':');
  if (colon == std::string_view::npos) return;
  if (const auto position = parse_position(object.substr(colon + 1))) {
    offset = *position;
    source = object.substr(0, colon);
  }
}

KaldiObject select_range(KaldiObject object, std::string_view range) {
  // As in Kaldi, whose ranges come from times, which may round to a few frames too many.
  constexpr Index kRoundedFrames = 3;
  AxisPart rows{0, object.rows};
  AxisPart columns{0, object.columns};
  if (object.is_matrix) {
    const std::size_t comma = range.find(',');
    rows = part_of_axis(range.substr(0, comma), object.rows, kRoundedFrames, "row");
    if (comma != std::string_view::npos)
      columns = part_of_axis(range.substr(comma + 1), object.columns, 0, "column");
  } else {
    columns = part_of_axis(range, object.columns, kRoundedFrames, "value");
  }
  const Index value_bytes = object.precision == Precision::float32 ? sizeof(float) : sizeof(double);
  object.bytes = object.bytes.substr((rows.first * object.columns + columns.first) * value_bytes,
                                     columns.count * value_bytes);
  object.rows = rows.count;
  object.columns = columns.count;
  return object;
}

}  // namespace lingauss
