#pragma once

#include <span>

#include "tuning/folds/held_out.h"

// The larger two sessions' sets are, the more their score rests on how far sessions of one identity differ.
// That is seen in few pairs and has long tails, so the scores of large sets can claim too much.

namespace lingauss {

/// The chain's calibration, with the `set_damping` under which whole held-out sessions cost least at its
/// session correlation. `sessions` are those of the whole data set's rows.
ScoreCalibration with_set_damping(std::span<const HeldOutFold> folds, std::span<const Index> sessions,
                                  const Verifier::Chain& chain, const Execution& execution);

}  // namespace lingauss
