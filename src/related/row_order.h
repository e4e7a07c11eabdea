#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "lingauss/cells.h"
#include "lingauss/related_rows.h"

namespace lingauss {

/// A table's rows by group, and within a group by time. A moment is the rows that have both in common. A row
/// that lacks either is a group by itself.
class RowOrder {
 public:
  RowOrder(const Rows& keys, const KeyChoice& choice);

  [[nodiscard]] const std::vector<Index>& rows() const { return rows_; }
  [[nodiscard]] Index moments() const { return std::ssize(steps_); }
  [[nodiscard]] std::span<const Index> rows_at(Index moment) const {
    return rows_between(moment, moment + 1);
  }
  [[nodiscard]] std::span<const Index> rows_between(Index first, Index end) const {
    return {rows_.data() + starts_[first], rows_.data() + starts_[end]};
  }
  /// The time since the moment before. It is infinite at a group's first.
  [[nodiscard]] double step(Index moment) const { return steps_[moment]; }
  [[nodiscard]] bool starts_group(Index moment) const { return std::isinf(steps_[moment]); }
  /// The median step, or 1 if there is none.
  [[nodiscard]] double typical_step() const;

  /// Calls `use(first moment, end moment)` for each.
  template <class Use>
  void for_each_group(const Use& use) const {
    for (Index first = 0, end = 0; first < moments(); first = end) {
      for (end = first + 1; end < moments() && !starts_group(end);) ++end;
      use(first, end);
    }
  }

 private:
  std::vector<Index> rows_;
  std::vector<Index> starts_;
  std::vector<double> steps_;
};

/// Whether some are chosen and the rows have them. Throws `InvalidInput` if they have too few.
bool has_keys(const Cells& rows, const KeyChoice& choice);

/// Where one row belongs. Both are 0 where they are not chosen, and NaN where the row lacks them.
struct RowPlace {
  double group = 0;
  double time = 0;

  template <class T>
  RowPlace(const T* keys, const KeyChoice& choice) : group(choice.group < 0 ? 0 : keys[choice.group]) {
    for (const Index key : choice.time) time += keys[key];
  }

  [[nodiscard]] bool is_known() const { return std::isfinite(group) && std::isfinite(time); }
};

}  // namespace lingauss
