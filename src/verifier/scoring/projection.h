#pragma once

#include <span>

#include "identity/scoring/set_sums.h"
#include "lingauss/verifier.h"

namespace lingauss {

/// Takes raw rows through the stages, the projection and the rescaling, and makes a set of each, without its
/// evidence. A row stands for `counts` samples, or for one if that is empty. A count of 0 makes an empty set.
SetSums project_rows(const Verifier& verifier, Rows rows, std::span<const Index> counts, Precision precision,
                     const Execution& execution);

/// The same, with their evidence, for complete rows that `Verifier::transform` has given.
SetSums sets_of_transformed(const Verifier& verifier, const Matrix& transformed, Precision precision);

}  // namespace lingauss
