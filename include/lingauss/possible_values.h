#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "lingauss/matrix.h"

namespace lingauss {

/// The values that each of a table's d columns can take, as its training cells showed. Left empty, it allows
/// any.
struct PossibleValues {
  /// d each, and infinite where the data shows none.
  Vector floors;
  Vector ceilings;
  /// In ascending order.
  std::vector<Index> whole_columns;
  /// The values of the columns that have only a few, each column's in ascending order. `code_ends` says where
  /// each of the d lists ends.
  Vector codes;
  std::vector<Index> code_ends;

  [[nodiscard]] bool empty() const { return floors.size() == 0; }
  [[nodiscard]] std::span<const double> codes_of(Index column) const;

  /// The possible value nearest to `value`, for a cell that lies between `low` and `high`. A limit shows that
  /// the column goes on past what was seen, so it lifts the bound on that side. Where no whole number lies
  /// strictly between the limits, the value is not rounded.
  [[nodiscard]] double nearest(Index column, double value, double low = -HUGE_VAL,
                               double high = HUGE_VAL) const;

  /// The first code or whole number from `value` on, upward or downward, if the column has those.
  [[nodiscard]] double next(Index column, double value, bool upward) const;

  /// Throws `InvalidInput` unless it is empty or describes so many columns.
  void validate(Index columns) const;
};

}  // namespace lingauss
