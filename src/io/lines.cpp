#include "io/lines.h"

#include <bit>

#include "compute/simd.h"
#include "io/specifier.h"
#include "lingauss/limits.h"

namespace lingauss {
namespace {

Index count_byte(std::string_view bytes, char wanted) {
  return with_simd([=]<int Bytes>() {
    // A count of one byte keeps all the lanes busy, and this many bytes cannot overflow it.
    constexpr std::size_t kRun = 192;
    Index count = 0;
    std::string_view rest = bytes;
    for (; rest.size() >= kRun; rest.remove_prefix(kRun)) {
      std::uint8_t in_run = 0;
      for (std::size_t i = 0; i < kRun; ++i) in_run += rest[i] == wanted ? 1 : 0;
      count += in_run;
    }
    return count + std::ranges::count(rest, wanted);
  });
}

Index count_lines(std::string_view bytes) {
  const Index feeds = count_byte(bytes, '\n');
  return feeds > 0 ? feeds : count_byte(bytes, '\r');
}

/// The first byte from `at` on that is a space or a control character.
const char* find_separator(const char* at, const char* end) {
  // Eight bytes at a time: the lowest flag marks the first byte under 0x21.
  constexpr std::uint64_t kOnes = 0x0101010101010101;
  for (std::uint64_t word = 0; end - at >= 8; at += 8) {
    std::memcpy(&word, at, 8);
    const std::uint64_t flags = (word - 0x21 * kOnes) & ~word & (0x80 * kOnes);
    if (flags != 0) return at + std::countr_zero(flags) / 8;
  }
  while (at < end && static_cast<unsigned char>(*at) > ' ') ++at;
  return at;
}

}  // namespace

bool take_line(std::string_view& text, Fields& fields) {
  fields.clear();
  const char* at = std::to_address(text.begin());
  const char* const end = at + text.size();
  while (at < end && !(is_line_end(*at) && !fields.empty())) {
    if (is_blank(*at) || is_line_end(*at)) {
      ++at;
    } else if (*at == kByteOrderMark[0] && std::string_view(at, end).starts_with(kByteOrderMark)) {
      at += kByteOrderMark.size();
    } else {
      const char* begin = at;
      do {
        at = find_separator(at + 1, end);
      } while (at < end && !is_blank(*at) && !is_line_end(*at));
      fields.emplace_back(begin, at);
    }
  }
  text = {at, end};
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
}

std::string_view LineReader::next_chunk(std::size_t unfinished) {
  constexpr std::size_t kChunk = std::size_t{4} << 20;  // Enough to share among threads.
  chunk_.remove_suffix(unfinished);
  lines_before_ += count_lines(chunk_);
  input_.skip(chunk_.size());
  input_.switch_buffer();
  for (std::size_t wanted = kChunk;; wanted *= 2) {
    const std::string_view bytes = input_.peek(wanted + 1);
    chunk_ = whole_lines(bytes, wanted);
    if (const std::size_t zero = chunk_.find('\0'); zero != std::string_view::npos) {
      fail(place(chunk_.substr(zero)), " holds a zero byte, so this is not UTF-8 text");
    }
    if (bytes.size() <= wanted || is_line_end(chunk_.back())) return chunk_;
    if (wanted >= kMaxLineBytes)
      fail(place(chunk_), " is longer than the limit of ", kMaxLineBytes, " bytes");
  }
}

bool LineReader::next_line(Fields& fields) {
  while (!take_line(unread_, fields)) {
    unread_ = next_chunk();
    if (unread_.empty()) return false;
  }
  return true;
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
