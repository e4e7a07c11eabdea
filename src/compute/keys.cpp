#include "lingauss/keys.h"

#include "compute/checks.h"

namespace lingauss {
namespace {

std::uint32_t hash_key(std::string_view key) {
  return static_cast<std::uint32_t>(std::hash<std::string_view>()(key));
}

}  // namespace

// Open addressing: millions of trials each look up two keys, and std::unordered_map costs a further cache
// miss for each.
std::size_t KeyIndex::position(std::string_view key, std::uint32_t hash) const {
  const std::size_t mask = slots_.size() - 1;
  std::size_t at = hash & mask;
  while (slots_[at].number_plus_one != 0 &&
         (slots_[at].hash != hash || keys_[slots_[at].number_plus_one - 1] != key)) {
    at = (at + 1) & mask;
  }
  return at;
}

Index KeyIndex::find(std::string_view key) const {
  return Index{slots_[position(key, hash_key(key))].number_plus_one} - 1;
}

Index KeyIndex::insert(std::string_view key) {
  const std::uint32_t hash = hash_key(key);
  Slot& slot = slots_[position(key, hash)];
  if (slot.number_plus_one != 0) return slot.number_plus_one - 1;
  constexpr Index kMostKeys = Index{1} << 31;
  if (size() == kMostKeys) fail("there are more than ", kMostKeys, " keys, which is the limit");
  keys_.push_back(key);
  slot = {hash, static_cast<std::uint32_t>(size())};
  if (2 * size() > std::ssize(slots_)) {
    std::vector<Slot> grown(2 * slots_.size());
    for (const Slot& old : slots_) {
      if (old.number_plus_one == 0) continue;
      std::size_t at = old.hash & (grown.size() - 1);
      while (grown[at].number_plus_one != 0) at = (at + 1) & (grown.size() - 1);
      grown[at] = old;
    }
    slots_ = std::move(grown);
  }
  return size() - 1;
}

}  // namespace lingauss
