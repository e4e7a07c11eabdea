#include "io/text/lines.h"

#include "base/simd.h"
#include "io/text/specifier.h"
#include "lingauss/limits.h"

namespace lingauss {
namespace {

struct TextScan {
  Index lines = 0;
  bool has_zero = false;
};

TextScan scan_text(std::string_view bytes) {
  TextScan scan = with_simd([=]<int Bytes>() {
    // Counts of one byte keep all the lanes busy, and this many bytes cannot overflow them.
    constexpr std::size_t kRun = 192;
    TextScan found;
    std::string_view rest = bytes;
    for (; rest.size() >= kRun; rest.remove_prefix(kRun)) {
      std::uint8_t feeds = 0;
      std::uint8_t least = 1;
      for (std::size_t i = 0; i < kRun; ++i) {
        feeds += rest[i] == '\n' ? 1 : 0;
        least = std::min<std::uint8_t>(least, rest[i]);
      }
      found = {found.lines + feeds, found.has_zero || least == 0};
    }
    return TextScan{found.lines + std::ranges::count(rest, '\n'),
                    found.has_zero || std::ranges::count(rest, 0) > 0};
  });
  if (scan.lines == 0) scan.lines = std::ranges::count(bytes, '\r');
  return scan;
}

Index count_lines(std::string_view bytes) { return scan_text(bytes).lines; }

}  // namespace

bool take_line(std::string_view& text, Fields& fields, char blank) {
  fields.clear();
  FieldCursor cursor(text, blank);
  for (std::string_view field = cursor.start_line(); !field.empty(); field = cursor.next())
    fields.emplace_back(field.data(), field.size());
  text = cursor.rest();
  return !fields.empty();
}

std::string_view whole_lines(std::string_view text, std::size_t size) {
  if (text.size() <= size) return text;
  std::size_t end = text.find_last_of("\r\n", size - 1);
  if (end == std::string_view::npos) end = std::ranges::find_if(text, is_line_end) - text.begin();
  return text.substr(0, end + 1);
}

LineReader::LineReader(const ListFile& file) : LineReader(open_list(file)) {
  if (!file.name.empty()) name_ = file.name;
  lines_before_ = file.first_line - 1;
}

std::string_view LineReader::next_chunk(std::size_t unfinished) {
  constexpr std::size_t kChunk = std::size_t{4} << 20;  // Enough to share among threads.
  lines_before_ += lines_in_chunk_ - count_lines(chunk_.substr(chunk_.size() - unfinished));
  chunk_.remove_suffix(unfinished);
  input_.skip(chunk_.size());
  input_.switch_buffer();
  for (std::size_t wanted = kChunk;; wanted *= 2) {
    const std::string_view bytes = input_.peek(wanted + 1);
    chunk_ = whole_lines(bytes, wanted);
    const auto [lines, has_zero] = scan_text(chunk_);
    lines_in_chunk_ = lines;
    if (has_zero)
      fail(place(chunk_.substr(chunk_.find('\0'))), " holds a zero byte, so this is not UTF-8 text");
    if (bytes.size() <= wanted || is_line_end(chunk_.back())) return chunk_;
    if (wanted >= kMaxLineBytes)
      fail(place(chunk_), " is longer than the limit of ", kMaxLineBytes, " bytes");
  }
}

bool LineReader::next_line(Fields& fields) {
  while (!take_line(unread_, fields)) {
    unread_ = next_chunk();
    counted_bytes_ = 0;
    counted_lines_ = 0;
    if (unread_.empty()) return false;
  }
  return true;
}

Index LineReader::line_number() {
  const std::size_t read = chunk_.size() - unread_.size();
  counted_lines_ += count_lines(chunk_.substr(counted_bytes_, read - counted_bytes_));
  counted_bytes_ = read;
  return lines_before_ + counted_lines_ + 1;
}

std::string LineReader::place(std::string_view field) const {
  const std::size_t before = field.begin() - chunk_.begin();
  return text(name_, ", line ", lines_before_ + count_lines(chunk_.substr(0, before)) + 1);
}

void LineReader::check_key(std::string_view key, std::string_view line) const {
  if (std::ssize(key) > kMaxKeyBytes)
    fail(place(line), ": a key is longer than the limit of ", kMaxKeyBytes, " bytes");
}

}  // namespace lingauss
