#pragma once

#include "io/csv.h"
#include "io/number_text.h"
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
  char line_end[kNumberBytes + 2];
  line_end[0] = format.delimiter;
  char* end = precision == Precision::float32
                  ? write_number(line_end + 1, static_cast<float>(score * format.unit))
                  : write_number(line_end + 1, score * format.unit);
  *end++ = '\n';
  out.append(line_end, end - line_end);
}

}  // namespace lingauss
