#pragma once

#include <span>

#include "tuning/folds/held_out.h"
#include "tuning/folds/sample.h"
#include "verifier/chain/population.h"

namespace lingauss {

/// The columns' ranges and limits, with no distances.
Population population_of_columns(const TuningSample& sample);

/// The distances are those of held-out rows, and the columns' ranges the whole sample's.
Population held_out_population(std::span<const HeldOutFold> folds, const TuningSample& sample,
                               const Execution& execution);

}  // namespace lingauss
