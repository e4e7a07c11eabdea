#pragma once

#include <span>
#include <vector>

#include "identity/scoring/set_sums.h"

namespace lingauss {

/// The rows that each set is to gain.
class Membership {
 public:
  /// `numbers`: for each row, the number of its set, or a negative one to pass over it.
  explicit Membership(std::span<const Index> numbers);

  /// Those that gain any, ascending.
  [[nodiscard]] const std::vector<Index>& sets() const { return sets_; }
  /// Of the set at this place in `sets()`, in their own order.
  [[nodiscard]] std::span<const Index> rows(Index place) const {
    return std::span(rows_).subspan(starts_[place], starts_[place + 1] - starts_[place]);
  }

 private:
  std::vector<Index> rows_;
  std::vector<Index> sets_;
  std::vector<Index> starts_;
};

/// For each set of `members`, the union of its rows, which are sets of `added`. `begin`, if given, first adds
/// what the set held before. The result has no evidence yet.
SetSums pool_sets(const SetSums& added, const Membership& members,
                  const std::function<void(Index set, SetStatistics& total)>& begin,
                  const Execution& execution);

}  // namespace lingauss
