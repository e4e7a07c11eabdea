#include "table/time_text.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <string>

namespace lingauss {
namespace {

constexpr double kSecondsInDay = 86'400;
constexpr double kSecondsInHour = 3600;

/// Takes things off the front of a cell.
class TimeScanner {
 public:
  struct Number {
    int value = 0;
    int digits = 0;
  };

  explicit TimeScanner(std::string_view cell) : rest_(cell) { skip(" "); }

  [[nodiscard]] bool is_done() const { return rest_.empty(); }

  bool skip(std::string_view marks) {
    const std::size_t length = std::min(rest_.find_first_not_of(marks), rest_.size());
    rest_.remove_prefix(length);
    return length > 0;
  }

  Number number(int most_digits) {
    Number found;
    for (; found.digits < most_digits && !rest_.empty() && rest_[0] >= '0' && rest_[0] <= '9';
         ++found.digits) {
      found.value = 10 * found.value + (rest_[0] - '0');
      rest_.remove_prefix(1);
    }
    return found;
  }

  /// In lower case.
  std::string word() {
    std::string letters;
    for (; !rest_.empty() && (rest_[0] | ' ') >= 'a' && (rest_[0] | ' ') <= 'z'; rest_.remove_prefix(1))
      letters += static_cast<char>(rest_[0] | ' ');
    return letters;
  }

 private:
  std::string_view rest_;
};

/// From 1, or 0.
int month_named(const std::string& word) {
  constexpr std::array<std::string_view, 12> kMonths{"january",   "february", "march",    "april",
                                                     "may",       "june",     "july",     "august",
                                                     "september", "october",  "november", "december"};
  const auto* found =
      std::ranges::find_if(kMonths, [&](std::string_view name) { return name.starts_with(word); });
  return word.size() < 3 || found == kMonths.end() ? 0 : static_cast<int>(found - kMonths.begin()) + 1;
}

std::optional<double> scan_date(TimeScanner& text, bool is_month_first) {
  std::array<TimeScanner::Number, 3> fields;
  int count = 0;
  int named = -1;
  for (; count < 3 && !text.is_done(); ++count) {
    if (count > 0 && !text.skip("-/., ")) return std::nullopt;
    fields[count] = text.number(4);
    if (fields[count].digits > 0) continue;
    fields[count].value = month_named(text.word());
    if (named >= 0 || fields[count].value == 0) return std::nullopt;
    named = count;
  }
  const bool is_year_first = fields[0].digits == 4;
  if (count == 2 && is_year_first && (named == 1 || fields[1].digits == 2)) {
    fields[2] = {1, 1};
  } else if (count == 2 && fields[1].digits == 4) {
    fields = {TimeScanner::Number{1, 1}, fields[0], fields[1]};
    named = 1;
  } else if (count < 3) {
    return std::nullopt;
  }
  if (!is_year_first) std::swap(fields[0], fields[2]);
  if (!is_year_first && (named < 0 ? is_month_first : named == 0)) std::swap(fields[1], fields[2]);
  const auto [year, month, day] = fields;
  if ((year.digits != 2 && year.digits != 4) || month.digits > 2 || day.digits > 2) return std::nullopt;
  constexpr int kFirstShortYear = 69;  // As in POSIX's strptime.
  const int century = year.digits == 4 ? 0 : year.value < kFirstShortYear ? 2000 : 1900;
  const std::chrono::year_month_day date = std::chrono::year(century + year.value) / month.value / day.value;
  if (!date.ok()) return std::nullopt;
  return kSecondsInDay * static_cast<double>(std::chrono::sys_days(date).time_since_epoch().count());
}

/// To the cell's end.
std::optional<double> scan_clock(TimeScanner text) {
  const TimeScanner::Number hours = text.number(2);
  if (hours.digits == 0 || hours.value > 24 || !text.skip(":")) return std::nullopt;
  const TimeScanner::Number minutes = text.number(2);
  if (minutes.digits != 2 || minutes.value >= 60) return std::nullopt;
  double seconds = kSecondsInHour * hours.value + 60 * minutes.value;
  if (text.skip(":")) seconds += text.number(2).value;
  if (text.skip(".,")) {
    double unit = 1;
    for (TimeScanner::Number digit; (digit = text.number(1)).digits > 0;)
      seconds += digit.value * (unit /= 10);
  }
  text.skip(" ");
  const std::string word = text.word();
  if (word == "am" || word == "pm") {
    seconds += 12 * kSecondsInHour * ((word == "pm" ? 1 : 0) - (hours.value == 12 ? 1 : 0));
  } else if (word.size() > 4) {  // A zone's name, such as CEST, gives no offset.
    return std::nullopt;
  }
  if (const int sign = text.skip("+") ? 1 : text.skip("-") ? -1 : 0; sign != 0) {
    seconds -= sign * kSecondsInHour * text.number(2).value;
    text.skip(":");
    seconds -= sign * 60 * text.number(2).value;
  }
  text.skip(" ");
  return text.is_done() ? std::optional(seconds) : std::nullopt;
}

}  // namespace

std::optional<double> parse_time(std::string_view cell, bool is_month_first) {
  TimeScanner text(cell);
  if (const std::optional<double> clock = scan_clock(text)) return clock;
  const std::optional<double> date = scan_date(text, is_month_first);
  text.skip("T_, ");
  if (!date || text.is_done()) return date;
  const std::optional<double> clock = scan_clock(text);
  return clock ? std::optional(*date + *clock) : std::nullopt;
}

}  // namespace lingauss
