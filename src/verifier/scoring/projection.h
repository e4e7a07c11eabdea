#pragma once

#include <span>

#include "identity/scoring/set_sums.h"
#include "lingauss/verifier.h"
#include "verifier/scoring/far_rows.h"

namespace lingauss {

/// Takes raw rows through the stages, the projection and the rescaling, and makes a set of each, without its
/// evidence. A row stands for `counts` samples, or for one if that is empty. `far_rows`, if given, looks at
/// the rows on their way.
SetSums project_rows(const Verifier& verifier, Rows rows, std::span<const Index> counts, Precision precision,
                     const Execution& execution, FarRows* far_rows = nullptr);

}  // namespace lingauss
