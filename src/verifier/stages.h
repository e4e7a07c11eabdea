#pragma once

#include "lingauss/verifier.h"

namespace lingauss {

/// Raw rows as float64, after the stages. Gaps stay gaps, and infinity is refused.
/// Messages call the first row `first_row`.
Matrix staged_rows(std::span<const Stage> stages, Rows rows, Index first_row);

/// The width that the stages take, given that they must end in `columns`. Throws if they do not fit together.
Index input_columns(std::span<const Stage> stages, Index columns);

}  // namespace lingauss
