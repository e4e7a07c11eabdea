#pragma once

#include <vector>

#include "io/input.h"
#include "lingauss/files.h"

// Lists of labels, trials and scores: fields between blanks, on lines that end in LF, CRLF or CR. Byte-order
// marks and blank lines are passed over.

namespace lingauss {

inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

inline bool is_blank(char byte) { return byte == ' ' || byte == '\t'; }
inline bool is_line_end(char byte) { return byte == '\n' || byte == '\r'; }

using Fields = std::vector<std::string_view>;

/// Takes the next line that is not blank off `text`. False if there is none.
bool take_line(std::string_view& text, Fields& fields);

/// `text` up to its last line end within `size` bytes, or failing that its first.
std::string_view whole_lines(std::string_view text, std::size_t size);

class LineReader {
 public:
  explicit LineReader(Input input) : input_(std::move(input)), name_(input_.name()) {}
  explicit LineReader(const ListFile& file);

  /// Some megabytes of whole lines, which last until the call after next. Empty at the end. It starts with
  /// the last `unfinished` bytes of the chunk before.
  std::string_view next_chunk(std::size_t unfinished = 0);
  /// The next line's fields, for a reader that does not split chunks itself.
  bool next_line(Fields& fields);

  /// "FILE, line N" of a field of the current chunk.
  [[nodiscard]] std::string place(std::string_view field) const;
  [[nodiscard]] const std::string& name() const { return name_; }

  /// Refuses a key past the limit. `line` lies in the current chunk.
  void check_key(std::string_view key, std::string_view line) const;
  void check_key(std::string_view key) const { check_key(key, key); }

 private:
  Input input_;
  std::string name_;
  std::string_view chunk_;
  std::string_view unread_;
  Index lines_before_ = 0;
};

/// Counts keys that have some fault, and keeps the first few to show.
class FaultyKeys {
 public:
  void add(std::string_view key) {
    if (count_++ < kShown) shown_ += (shown_.empty() ? "" : ", ") + in_quotes(key);
  }
  [[nodiscard]] Index count() const { return count_; }
  /// As in "3 vectors ('a', 'b', 'c')".
  [[nodiscard]] std::string describe(std::string_view noun) const {
    return text(counted(count_, noun), " (", shown_, count_ > kShown ? ", ...)" : ")");
  }

 private:
  static constexpr Index kShown = 5;
  Index count_ = 0;
  std::string shown_;
};

}  // namespace lingauss
