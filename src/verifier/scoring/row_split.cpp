#include "verifier/scoring/row_split.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace lingauss {

std::optional<std::array<std::vector<Index>, 2>> split_rows(std::span<const Index> rows,
                                                            std::span<const Index> sessions,
                                                            std::optional<Index> known_size,
                                                            std::optional<Index> questioned_size) {
  std::map<Index, Index> places;
  for (const Index row : sessions.empty() ? rows.first(0) : rows)
    places.try_emplace(sessions[row], std::ssize(places));
  const bool is_by_session = places.size() > 1;
  std::vector<Index> order(rows.begin(), rows.end());
  if (is_by_session) std::ranges::stable_sort(order, {}, [&](Index row) { return places.at(sessions[row]); });

  const Index count = std::ssize(rows);
  const double share = known_size && questioned_size ? static_cast<double>(*known_size) /
                                                           static_cast<double>(*known_size + *questioned_size)
                                                     : 0.5;
  const auto distance = [&](Index cut) { return std::abs(cut - share * static_cast<double>(count)); };
  // The larger side may need the last sessions.
  for (int direction = 0; direction < 2; ++direction, std::ranges::reverse(order)) {
    Index best = 0;
    for (Index cut = known_size.value_or(1); cut <= count - questioned_size.value_or(1); ++cut) {
      if (is_by_session && sessions[order[cut - 1]] == sessions[order[cut]]) continue;
      if (best == 0 || distance(cut) <= distance(best)) best = cut;
    }
    if (best > 0)
      return std::array{std::vector(order.begin(), order.begin() + best),
                        std::vector(order.begin() + best, order.end())};
  }
  return std::nullopt;
}

}  // namespace lingauss
