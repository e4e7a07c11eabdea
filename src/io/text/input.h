#pragma once

#include <cstdio>
#include <optional>
#include <string>
#include <string_view>

#include "base/checks.h"

struct gzFile_s;  // NOLINT(readability-identifier-naming): zlib's name.

namespace lingauss {

/// Buffered bytes from a file, standard input or a command.
class Input {
 public:
  /// "-" is standard input. A file whose name ends in .gz is unpacked as it is read.
  static Input file(const std::string& path);
  static Input command(const std::string& command);
  Input(Input&& other) noexcept;
  Input& operator=(Input&&) = delete;
  ~Input();

  /// The unread bytes at hand: at least `count`, unless the input ends first. They last until the next call.
  std::string_view peek(std::size_t count) {
    if (end_ - begin_ < count) refill(count);
    return {buffer_.data() + begin_, end_ - begin_};
  }
  void skip(std::size_t count) { begin_ += count; }
  /// Leaves the bytes at hand where they lie until the next such call, whatever is read meanwhile.
  void switch_buffer();
  void seek(std::size_t offset);

  /// Of a regular file, and otherwise 0.
  [[nodiscard]] std::size_t size() const;
  /// For messages.
  [[nodiscard]] const std::string& name() const { return name_; }

 private:
  Input(std::string name, int descriptor, std::FILE* pipe);
  void refill(std::size_t count);
  std::size_t read_into(char* bytes, std::size_t most);

  std::string name_;
  int descriptor_;
  std::FILE* pipe_;
  /// It owns the descriptor.
  gzFile_s* gzip_ = nullptr;
  std::string buffer_;
  std::string other_buffer_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  /// Of the byte at `end_`.
  std::size_t offset_ = 0;
  /// Starts small after a seek, since the next entry may lie anywhere.
  std::size_t read_size_;
};

/// Whether `path` ends in `extension`, in any case.
bool has_extension(std::string_view path, std::string_view extension);

/// Of ASCII letters.
bool equal_but_for_case(std::string_view first, std::string_view second);

/// As in "1 field" and "3 fields".
std::string counted(Index count, std::string_view noun);

/// Users' bytes in quotes, cut short and with control characters shown.
std::string in_quotes(std::string_view bytes);

/// The whole field as a number, whatever the locale. It may start with "+".
std::optional<double> parse_number(std::string_view field);

/// Runs `work`, and puts `place` before the message of any `InvalidInput`.
template <class Work>
auto at_place(const std::string& place, const Work& work) {
  try {
    return work();
  } catch (const InvalidInput& error) {
    fail(place, ": ", error.message());
  }
}

}  // namespace lingauss
