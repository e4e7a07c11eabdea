#pragma once

#include <charconv>

#include "io/csv.h"
#include "lingauss/score_files.h"

// The parts of a line of a score file.

namespace lingauss {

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
  char line_end[32];  // The longest number takes 24 bytes.
  line_end[0] = format.delimiter;
  char* const limit = std::end(line_end) - 1;
  char* end = precision == Precision::float32
                  ? std::to_chars(line_end + 1, limit, static_cast<float>(score * format.unit)).ptr
                  : std::to_chars(line_end + 1, limit, score * format.unit).ptr;
  *end++ = '\n';
  out.append(line_end, end - line_end);
}

}  // namespace lingauss
