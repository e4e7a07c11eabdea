#pragma once

#include <span>

#include "tuning/folds/held_out.h"

namespace lingauss {

/// The verifier, with the linkage that clusters the folds best under its calibration, by B-cubed F. It gets
/// none if most of their rows have gaps, which would make the choice slow.
Verifier with_chosen_linkage(const Verifier& verifier, std::span<const HeldOutFold> folds,
                             const Execution& execution);

}  // namespace lingauss
