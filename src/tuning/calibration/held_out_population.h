#pragma once

#include <span>

#include "tuning/folds/held_out.h"
#include "verifier/chain/population.h"

namespace lingauss {

Population held_out_population(std::span<const HeldOutFold> folds, const Execution& execution);

}  // namespace lingauss
