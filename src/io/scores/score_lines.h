#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "io/text/csv.h"
#include "io/text/number_text.h"
#include "lingauss/score_files.h"

// The parts of a line of a score file.

namespace lingauss {

/// In lines of matches, where a table has an empty cell.
inline constexpr std::string_view kUnknownMatch = "<unknown>";

inline void require_one_word(std::string_view key, const ScoreFormat& format) {
  const auto ends_word = [](char byte) { return is_blank(byte) || is_line_end(byte); };
  if (format.delimiter != ' ' || (!key.empty() && std::ranges::none_of(key, ends_word))) return;
  fail("the key ", in_quotes(key), " is not one word, so the output must be a table: name it FILE.csv");
}

/// Without the delimiter after it.
inline void append_key(std::string& out, std::string_view key, const ScoreFormat& format) {
  if (format.delimiter == ' ') {
    out += key;
  } else {
    append_csv_cell(out, key);
  }
}

/// The delimiter, the shortest text that reads back as the score, and the line's end.
inline void append_score(std::string& out, double score, Precision precision, const ScoreFormat& format) {
  char line_end[kNumberBytes + 2];
  line_end[0] = format.delimiter;
  char* end = precision == Precision::float32
                  ? write_number(line_end + 1, static_cast<float>(score * format.unit))
                  : write_number(line_end + 1, score * format.unit);
  *end++ = '\n';
  out.append(line_end, end - line_end);
}

/// What `append_score` gives, for many scores at once. Those and the format must outlive this.
class ScoreEndings {
 public:
  static constexpr std::size_t kMostBytes = kNumberBytes + 2;

  ScoreEndings(std::span<const double> scores, Precision precision, const ScoreFormat& format)
      : scores_(scores), format_(format) {
    if (precision != Precision::float32) return;
    std::vector<float> rounded(scores.size());
    std::ranges::transform(scores, rounded.begin(),
                           [unit = format.unit](double score) { return static_cast<float>(score * unit); });
    digits_.emplace(std::move(rounded));
  }

  /// Returns the end of the text.
  char* write(char* out, std::size_t i) const {
    *out++ = format_.delimiter;
    out = digits_ ? digits_->write(out, i) : write_number(out, scores_[i] * format_.unit);
    *out = '\n';
    return out + 1;
  }

  void append(std::string& out, std::size_t i) const {
    char ending[kMostBytes];
    out.append(ending, write(ending, i) - ending);
  }

 private:
  std::span<const double> scores_;
  const ScoreFormat& format_;
  std::optional<FloatDigits> digits_;
};

}  // namespace lingauss
