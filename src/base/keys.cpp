#include "lingauss/keys.h"

#include <bit>

#include "base/checks.h"
#include "base/short_text.h"

namespace lingauss {
namespace {

/// The two halves of a 128-bit product, folded together, so that each bit depends on most bits of both.
std::uint64_t folded_product(std::uint64_t a, std::uint64_t b) {
  const auto product = static_cast<__uint128_t>(a) * b;
  return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64);
}

/// One product for 16 bytes, and no call: std::hash took a tenth of the time of parsing a list of trials.
[[gnu::always_inline]] inline std::uint32_t hash_key(std::string_view key) {
  // The fractional digits of the golden ratio and of pi. No text has their bytes, so no factor becomes 0.
  constexpr std::uint64_t kFirst = 0x9E3779B97F4A7C15;
  constexpr std::uint64_t kSecond = 0x243F6A8885A308D3;
  std::uint64_t hash = kSecond + key.size();
  const auto absorb = [&](std::uint64_t a, std::uint64_t b) { hash = folded_product(a ^ kFirst, b ^ hash); };
  const char* at = std::to_address(key.begin());
  const char* const end = at + key.size();
  for (; end - at > 16; at += 16) absorb(word_at<std::uint64_t>(at), word_at<std::uint64_t>(at + 8));
  // The last words may overlap those before them.
  if (key.size() >= 8) {
    absorb(word_at<std::uint64_t>(std::min(at, end - 8)), word_at<std::uint64_t>(end - 8));
  } else {
    std::uint64_t bytes = 0;
    for (; at < end; ++at) bytes = bytes << 8 | word_at<std::uint8_t>(at);
    absorb(bytes, 0);
  }
  return static_cast<std::uint32_t>(folded_product(hash, kFirst));
}

std::vector<std::uint32_t> hash_keys(const auto& keys) {
  std::vector<std::uint32_t> hashes(keys.size());
  for (Index i = 0; i < std::ssize(keys); ++i) hashes[i] = hash_key(keys[i]);
  return hashes;
}

/// About as many cache misses as a core can wait for at once.
constexpr Index kKeysAhead = 16;

}  // namespace

// Open addressing: millions of trials each look up two keys, and std::unordered_map costs a further cache
// miss for each.
std::size_t KeyIndex::position(std::string_view key, std::uint32_t hash) const {
  const std::size_t mask = slots_.size() - 1;
  std::size_t at = hash & mask;
  while (slots_[at].number_plus_one != 0 &&
         (slots_[at].hash != hash || !are_same_key(keys_[slots_[at].number_plus_one - 1], key))) {
    at = (at + 1) & mask;
  }
  return at;
}

Index KeyIndex::find(std::string_view key) const {
  return Index{slots_[position(key, hash_key(key))].number_plus_one} - 1;
}

void KeyIndex::reserve(Index count) {
  constexpr Index kMostKeys = Index{1} << 31;
  if (2 * count <= std::ssize(slots_)) return;
  if (count > kMostKeys) fail("there are more than ", kMostKeys, " keys, which is the limit");
  std::vector<Slot> grown(std::bit_ceil(static_cast<std::size_t>(2 * count)));
  for (const Slot& old : slots_) {
    if (old.number_plus_one == 0) continue;
    std::size_t at = old.hash & (grown.size() - 1);
    while (grown[at].number_plus_one != 0) at = (at + 1) & (grown.size() - 1);
    grown[at] = old;
  }
  slots_ = std::move(grown);
}

Index KeyIndex::insert(std::string_view key, std::uint32_t hash) {
  Slot& slot = slots_[position(key, hash)];
  if (slot.number_plus_one == 0) {
    keys_.push_back(key);
    slot = {hash, static_cast<std::uint32_t>(size())};
  }
  return slot.number_plus_one - 1;
}

Index KeyIndex::insert(std::string_view key) {
  reserve(size() + 1);
  return insert(key, hash_key(key));
}

std::vector<Index> KeyIndex::insert_all(const Keys& keys) {
  reserve(size() + keys.size());
  const std::vector<std::uint32_t> hashes = hash_keys(keys);
  std::vector<Index> numbers(keys.size());
  for (Index i = 0; i < keys.size(); ++i) {
    if (i + kKeysAhead < keys.size())
      __builtin_prefetch(&slots_[hashes[i + kKeysAhead] & (slots_.size() - 1)]);
    numbers[i] = insert(keys[i], hashes[i]);
  }
  return numbers;
}

// A look-up reads a slot, the key's bounds and the key, each a cache miss that waits for the one before. So
// each is a loop of its own, in which the misses of many keys overlap.
std::vector<Index> KeyIndex::find_all(std::span<const std::string_view> keys) const {
  const std::size_t mask = slots_.size() - 1;
  const std::vector<std::uint32_t> hashes = hash_keys(keys);
  std::vector<Index> numbers(keys.size());
  for (Index i = 0; i < std::ssize(keys); ++i) {
    if (i + kKeysAhead < std::ssize(keys)) __builtin_prefetch(&slots_[hashes[i + kKeysAhead] & mask]);
    std::size_t at = hashes[i] & mask;
    while (slots_[at].number_plus_one != 0 && slots_[at].hash != hashes[i]) at = (at + 1) & mask;
    numbers[i] = Index{slots_[at].number_plus_one} - 1;
  }
  for (const Index number : numbers) {
    if (number != kAbsent) __builtin_prefetch(keys_[number].data());
  }
  for (Index i = 0; i < std::ssize(keys); ++i) {
    if (numbers[i] != kAbsent && !are_same_key(keys_[numbers[i]], keys[i])) numbers[i] = find(keys[i]);
  }
  return numbers;
}

}  // namespace lingauss
