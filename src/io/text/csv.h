#pragma once

#include <deque>
#include <string>

#include "io/text/lines.h"

// Cells as spreadsheets write and read them (RFC 4180), with any delimiter.

namespace lingauss {

/// Appends `csv_cell(text)`.
void append_csv_cell(std::string& out, std::string_view text);

class CellSplitter {
 public:
  /// ' ' stands for the fields of a list, which any blanks part and no quotes enclose.
  explicit CellSplitter(char delimiter) : delimiter_(delimiter) {}

  /// Takes the next row that is not empty off `text`, which is whole lines. The cells have lost their
  /// padding, quotes and formula guard, and last until the next call. False if there is no such row; `text`
  /// is then empty, or starts with a row whose quote is not closed in it.
  bool take_row(std::string_view& text, Fields& cells);

  /// The text of the row last taken.
  [[nodiscard]] std::string_view row() const { return row_; }

 private:
  /// Both leave `at` on the delimiter or line end after the cell.
  std::string_view take_plain_cell(const char*& at, const char* end) const;
  std::optional<std::string_view> take_quoted_cell(const char*& at, const char* end);

  char delimiter_;
  std::string_view row_;
  /// Cells that are not spelled in the text as they read.
  std::deque<std::string> respelled_;
};

}  // namespace lingauss
