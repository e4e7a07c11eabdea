#pragma once

#include "imputer/members/candidates.h"

namespace lingauss {

/// The fits that an imputer averages: this many of one kind, which share the weight.
struct MemberGroup {
  MemberChoice choice;
  Index fits;
  double weight;
};

struct MemberSelection {
  /// The heaviest first.
  std::vector<MemberGroup> groups;
  /// Whether the table is narrow enough for full covariances.
  bool is_narrow = false;
  double widening = 1;
  ImputerValidation validation;
  /// For each column, the share of a step past its observed range that a fill keeps.
  Vector reaches;
  /// The guide of the trees, and their weights. Empty where they do not help.
  MemberChoice guide;
  Vector boosting_weights;
};

/// Tries members on held-out cells, and chooses those whose average fills them best.
MemberSelection select_members(const Imputer::Parameters& table, const BoundedRows& rows,
                               const ImputerOptions& options, const Execution& execution);

}  // namespace lingauss
