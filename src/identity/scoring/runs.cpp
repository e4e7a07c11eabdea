#include "identity/scoring/runs.h"

#include <unordered_map>

namespace lingauss {

std::vector<Run> Run::split(Index longest) const {
  std::vector<Run> pieces;
  std::span<const Index> rest = sets;
  for (Index left = tile_count(size(), longest); left > 0; --left) {
    Index share = tile_count(std::ssize(rest), left);
    // A product wastes what is left of its last vector.
    constexpr Index kWidestVector = 16;
    const Index rounded = (share + kWidestVector / 2) / kWidestVector * kWidestVector;
    if (left > 1 && share > kWidestVector && rounded <= longest &&
        std::ssize(rest) - rounded <= (left - 1) * longest)
      share = rounded;
    pieces.push_back({information, rest.first(share)});
    rest = rest.subspan(pieces.back().sets.size());
  }
  return pieces;
}

Runs::Runs(const SetSums& side, Index first, Index count, Index longest) {
  // A product with fewer rows spends as long on its other side as the pairs would take one by one.
  constexpr Index kLeastSharers = 8;
  // Pairs with gaps of their own are slow, and a task must end soon.
  constexpr Index kLongestMixed = 16;
  std::vector<const Information*> informations;
  std::unordered_map<const Information*, Index> places;
  Index place = -1;
  for (Index set = first; set < first + count; ++set) {
    const bool is_common = side.sharers(set) >= kLeastSharers || side.is_empty(set);
    const Information* information = is_common ? &side.information(set) : nullptr;
    if (place < 0 || informations[place] != information) {
      const auto [entry, is_new] = places.try_emplace(information, std::ssize(groups_));
      if (is_new) {
        informations.push_back(information);
        groups_.emplace_back().reserve(std::min(count, side.sharers(set)));
      }
      place = entry->second;
    }
    groups_[place].push_back(set);
  }
  for (std::size_t group = 0; group < groups_.size(); ++group) {
    const Run whole{informations[group], groups_[group]};
    for (const Run& piece : whole.split(whole.information ? longest : kLongestMixed)) runs_.push_back(piece);
  }
}

}  // namespace lingauss
