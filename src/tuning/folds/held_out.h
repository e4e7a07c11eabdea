#pragma once

#include <vector>

#include "lingauss/scoring.h"

namespace lingauss {

/// Identities that a verifier has not seen. Whatever is learned after the tuning's choices is learned on
/// these.
struct HeldOutFold {
  /// The chosen chain, fitted without these identities and not calibrated.
  Verifier verifier;
  /// Raw rows, with their gaps. Each identity's lie together, and one with many rows gives only some.
  Matrix rows;
  /// `verifier.transform(rows)`
  Matrix transformed;
  std::vector<Index> labels;
  /// Each row's number in the whole data set.
  std::vector<Index> row_numbers;
  /// Pairs of `rows`, the `targets` first, and their raw scores.
  std::vector<Trial> trials;
  Index targets = 0;
  Vector scores;
};

}  // namespace lingauss
