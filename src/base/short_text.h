#pragma once

#include <cstdint>
#include <cstring>
#include <memory>
#include <string_view>

// Keys are compared by whole words, since the call to memcmp would cost more than comparing a short one.

namespace lingauss {

template <class Word>
std::uint64_t word_at(const char* bytes) {
  Word word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

[[gnu::always_inline]] inline bool are_same_key(std::string_view a, std::string_view b) {
  const auto is_same = [&]<class Word>() {
    const auto difference = [&](std::size_t at) { return word_at<Word>(&a[at]) ^ word_at<Word>(&b[at]); };
    std::uint64_t differences = difference(a.size() - sizeof(Word));
    for (std::size_t at = 0; at + sizeof(Word) < a.size(); at += sizeof(Word)) differences |= difference(at);
    return differences == 0;
  };
  if (a.size() != b.size() || a.size() < 4) return a == b;
  return a.size() < 8 ? is_same.operator()<std::uint32_t>() : is_same.operator()<std::uint64_t>();
}

/// a < b
inline bool comes_before(std::string_view a, std::string_view b) {
  for (; a.size() >= 8 && b.size() >= 8; a.remove_prefix(8), b.remove_prefix(8)) {
    const std::uint64_t first = word_at<std::uint64_t>(std::to_address(a.begin()));
    const std::uint64_t second = word_at<std::uint64_t>(std::to_address(b.begin()));
    if (first != second) return __builtin_bswap64(first) < __builtin_bswap64(second);
  }
  return a < b;
}

}  // namespace lingauss
