#pragma once

#include <optional>
#include <string_view>

namespace lingauss {

/// Seconds since 1970, of a date with or without a time, or since midnight, of a time alone. It takes
/// 2024-03-01T09:30:00.5+01:00, 2024-03, 1.3.24 9:30 PM, 1 Mar 2024 and the like. `is_month_first` says what
/// 1/3/24 is. std::chrono::parse wants the format given, and libc++ lacks it.
std::optional<double> parse_time(std::string_view cell, bool is_month_first);

}  // namespace lingauss
