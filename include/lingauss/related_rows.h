#pragma once

#include <vector>

#include "lingauss/matrix.h"

// Rows that share a group, or lie near each other in time. docs/methods/imputer.md has the model.

namespace lingauss {

/// Which of a table's `Cells::keys` relate its rows.
struct KeyChoice {
  /// Equal values of this key mark a group. With -1, all rows are one.
  Index group = -1;
  /// The time is the sum of these keys: one, or a date and a time of day. Empty where there is none.
  std::vector<Index> time = {};

  [[nodiscard]] bool empty() const { return group < 0 && time.empty(); }
  /// A member whose signals do not drift takes no time.
  [[nodiscard]] KeyChoice for_member(bool drifts) const { return drifts ? *this : KeyChoice{group}; }
};

/// A model of d columns. In the coordinates u = V'(x - mean), a row is a signal plus standard normal noise.
/// The signals of the d directions are independent, and so are those of different groups.
struct RelatedBlock {
  std::vector<Index> columns;
  Vector mean;
  /// V, d x d
  Matrix projection;
  /// d x 1: the variance of a signal that is constant within a group, which is the Joint Bayesian model.
  /// Or d x 5, for one that drifts: the variance and the rate of decay of a level, and the variance, angular
  /// frequency and damping ratio of an oscillator.
  Matrix signals;

  [[nodiscard]] bool drifts() const { return signals.cols() > 1; }
};

/// A model of the c columns of one of an imputer's codings, in blocks that are independent.
struct RelatedMember {
  Index coding = 0;
  std::vector<RelatedBlock> blocks = {};
  /// c: its share of each column's fill.
  Vector weights = {};

  [[nodiscard]] bool drifts() const { return blocks.front().drifts(); }
};

/// What an imputer knows of related rows. It holds nothing about any one group.
struct RelatedRows {
  KeyChoice keys = {};
  /// What their weights leave of 1 goes to the members that see one row at a time.
  std::vector<RelatedMember> members = {};
  /// Draws take these in turn.
  std::vector<RelatedMember> replicates = {};
  /// The table's columns that never vary within a group.
  std::vector<Index> constant_columns = {};
  /// The shares of the held-out cells' error that the groups took away, and the time beyond that.
  double group_gain = 0;
  double time_gain = 0;
};

}  // namespace lingauss
