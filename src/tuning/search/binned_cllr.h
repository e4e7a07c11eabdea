#pragma once

#include <span>

#include "lingauss/matrix.h"

namespace lingauss {

/// Scores of trials, the targets first.
struct TrialScores {
  Vector scores;
  Index targets = 0;
};

/// minCllr of all the parts together, to a fraction of a percent and with no sorting: the scores are counted
/// in fine bins. Infinity where a score is not finite.
double binned_min_cllr(std::span<const TrialScores> parts);

}  // namespace lingauss
