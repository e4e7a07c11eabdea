#include <algorithm>
#include <bit>
#include <functional>

#include "base/checks.h"
#include "lingauss/gallery.h"

// Open addressing with linear probing, in a table that is at most half full.

namespace lingauss {
namespace {

std::uint32_t hash_label(std::string_view label) {
  return static_cast<std::uint32_t>(std::hash<std::string_view>()(label));
}

}  // namespace

Gallery::Labels::Labels(std::vector<std::string> labels) : labels_(std::move(labels)) {
  reserve(size());
  number(labels_, true);
}

std::size_t Gallery::Labels::position(std::string_view label, std::uint32_t hash) const {
  const std::size_t mask = slots_.size() - 1;
  std::size_t at = hash & mask;
  while (slots_[at].number_plus_one != 0 &&
         (slots_[at].hash != hash || labels_[slots_[at].number_plus_one - 1] != label))
    at = (at + 1) & mask;
  return at;
}

Index Gallery::Labels::find(std::string_view label) const {
  return slots_.empty() ? -1 : Index{slots_[position(label, hash_label(label))].number_plus_one} - 1;
}

void Gallery::Labels::reserve(Index count) {
  constexpr Index kMostLabels = Index{1} << 31;
  if (2 * count <= std::ssize(slots_)) return;
  if (count > kMostLabels) fail("there are more than ", kMostLabels, " identities, which is the limit");
  std::vector<Slot> grown(std::bit_ceil(static_cast<std::size_t>(2 * count)));
  for (const Slot& old : slots_) {
    if (old.number_plus_one == 0) continue;
    std::size_t at = old.hash & (grown.size() - 1);
    while (grown[at].number_plus_one != 0) at = (at + 1) & (grown.size() - 1);
    grown[at] = old;
  }
  slots_ = std::move(grown);
}

std::vector<Index> Gallery::Labels::number(std::span<const std::string> labels, bool is_stored) {
  // About as many cache misses as a core can wait for at once.
  constexpr Index kAhead = 16;
  // Each holds its label's hash until it is known.
  std::vector<Index> numbers(labels.size());
  std::ranges::transform(labels, numbers.begin(), hash_label);
  for (Index i = 0; i < std::ssize(labels); ++i) {
    if (!is_stored) reserve(size() + 1);
    if (i + kAhead < std::ssize(labels))
      __builtin_prefetch(&slots_[numbers[i + kAhead] & (slots_.size() - 1)]);
    const auto hash = static_cast<std::uint32_t>(numbers[i]);
    Slot& slot = slots_[position(labels[i], hash)];
    if (slot.number_plus_one == 0) {
      if (!is_stored) labels_.push_back(labels[i]);
      slot = {hash, static_cast<std::uint32_t>(is_stored ? i + 1 : size())};
    } else if (is_stored) {
      fail("the label '", labels[i], "' names two identities");
    }
    numbers[i] = slot.number_plus_one - 1;
  }
  return numbers;
}

std::vector<Index> Gallery::Labels::insert(std::span<const std::string> labels) {
  return number(labels, false);
}

void Gallery::Labels::remove(Index number) {
  const auto position_of = [&](const std::string& label) { return position(label, hash_label(label)); };
  const std::size_t mask = slots_.size() - 1;
  std::size_t hole = position_of(labels_[number]);
  slots_[position_of(labels_.back())].number_plus_one = static_cast<std::uint32_t>(number + 1);
  // A later slot of the run moves into the hole if its search would otherwise stop there.
  for (std::size_t at = (hole + 1) & mask; slots_[at].number_plus_one != 0; at = (at + 1) & mask) {
    if (((at - slots_[at].hash) & mask) < ((at - hole) & mask)) continue;
    slots_[hole] = slots_[at];
    hole = at;
  }
  slots_[hole] = {};
  std::swap(labels_[number], labels_.back());
  labels_.pop_back();
}

}  // namespace lingauss
