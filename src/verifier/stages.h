#pragma once

#include <array>

#include "compute/wire.h"
#include "lingauss/verifier.h"

namespace lingauss {

/// In the order of `Stage`. Model files hold these names.
inline constexpr std::array<std::string_view, 3> kStageNames{"column_scaling", "affine_map",
                                                             "length_scaling"};

/// Raw rows as float64, after the stages. Gaps stay gaps, and infinity is refused.
/// Messages call the first row `first_row`.
Matrix staged_rows(std::span<const Stage> stages, Rows rows, Index first_row);

/// Lists the stages' members for a pass that carries them to another process.
void exchange_stages(std::vector<Stage>& stages, Wire& wire);

/// The width that the stages take, given that they must end in `columns`. Throws if they do not fit together.
Index input_columns(std::span<const Stage> stages, Index columns);

}  // namespace lingauss
