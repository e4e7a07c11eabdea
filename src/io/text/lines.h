#pragma once

#include <bit>
#include <vector>

#include "base/simd.h"
#include "io/text/input.h"
#include "lingauss/files.h"

// Lists of labels, trials and scores: fields between blanks, on lines that end in LF, CRLF or CR. Byte-order
// marks and blank lines are passed over.

namespace lingauss {

inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

inline bool is_blank(char byte) { return byte == ' ' || byte == '\t'; }
inline bool is_line_end(char byte) { return byte == '\n' || byte == '\r'; }

/// The first byte from `at` on that is a space or a control character.
inline const char* find_separator(const char* at, const char* end) {
  for (Lanes<unsigned char, 16> bytes; end - at >= 16; at += 16) {
    load_lanes(bytes, at);
    std::uint64_t found[2];
    store_lanes(found, bytes <= ' ');
    if (found[0] != 0) return at + std::countr_zero(found[0]) / 8;
    if (found[1] != 0) return at + 8 + std::countr_zero(found[1]) / 8;
  }
  while (at < end && static_cast<unsigned char>(*at) > ' ') ++at;
  return at;
}

/// Takes the fields of lines off a text, one at a time.
class FieldCursor {
 public:
  /// Tabs part the fields, and so does `blank`.
  explicit FieldCursor(std::string_view text, char blank = ' ')
      : at_(std::to_address(text.begin())), end_(at_ + text.size()), blank_(blank) {}

  /// The first field of the next line that is not blank, or nothing if there is none.
  [[gnu::always_inline]] std::string_view start_line() { return take<true>(); }
  /// The line's next field, or nothing at its end.
  [[gnu::always_inline]] std::string_view next() { return take<false>(); }
  [[nodiscard]] std::string_view rest() const { return {at_, end_}; }

 private:
  [[nodiscard]] bool parts_fields(char byte) const { return byte == blank_ || byte == '\t'; }

  template <bool PastLineEnds>
  [[gnu::always_inline]] std::string_view take() {
    while (at_ < end_) {
      if (parts_fields(*at_) || (PastLineEnds && is_line_end(*at_))) {
        ++at_;
      } else if (is_line_end(*at_)) {
        break;
      } else if (*at_ == kByteOrderMark[0] && rest().starts_with(kByteOrderMark)) {
        at_ += kByteOrderMark.size();
      } else {
        const char* const begin = at_;
        do {
          at_ = find_separator(at_ + 1, end_);
        } while (at_ < end_ && !parts_fields(*at_) && !is_line_end(*at_));
        return {begin, at_};
      }
    }
    return {};
  }

  const char* at_;
  const char* end_;
  char blank_;
};

using Fields = std::vector<std::string_view>;

/// Takes the next line that is not blank off `text`. False if there is none.
bool take_line(std::string_view& text, Fields& fields, char blank = ' ');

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
  /// Of the line that `next_line` last gave. Unlike `place`, it is cheap enough for every line.
  Index line_number();
  [[nodiscard]] const std::string& name() const { return name_; }

  /// How many chunks like the current one the file holds, or 0 if its size is not known.
  [[nodiscard]] double chunks_in_file() const {
    return static_cast<double>(input_.size()) / static_cast<double>(std::max<std::size_t>(1, chunk_.size()));
  }
  [[nodiscard]] Index lines_in_chunk() const { return lines_in_chunk_; }

  /// Refuses a key past the limit. `line` lies in the current chunk.
  void check_key(std::string_view key, std::string_view line) const;
  void check_key(std::string_view key) const { check_key(key, key); }

 private:
  Input input_;
  std::string name_;
  std::string_view chunk_;
  std::string_view unread_;
  Index lines_before_ = 0;
  Index lines_in_chunk_ = 0;
  /// How far into the chunk `line_number` has counted.
  std::size_t counted_bytes_ = 0;
  Index counted_lines_ = 0;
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
