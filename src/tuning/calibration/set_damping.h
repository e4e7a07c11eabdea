#pragma once

#include <span>

#include "tuning/folds/held_out.h"

// The larger two sessions' sets are, the more their score rests on how far sessions of one identity differ.
// That is seen in few pairs and has long tails, so the scores of large sets can claim too much.

namespace lingauss {

inline constexpr double kMostSetDamping = 2;

/// The `set_damping` under which whole held-out sessions cost least, given the chain's calibration and
/// session correlation. `sessions` are those of the whole data set's rows.
double fit_set_damping(std::span<const HeldOutFold> folds, std::span<const Index> sessions,
                       const Verifier::Chain& chain, const Execution& execution);

}  // namespace lingauss
