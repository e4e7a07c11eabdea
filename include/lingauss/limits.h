#pragma once

#include "lingauss/matrix.h"

// Input past one of these limits is refused before anything is allocated for it.

namespace lingauss {

inline constexpr Index kMaxColumns = 1'000'000;
/// Of a sparse table, in work that goes through its absent cells too. A larger one needs a value for every
/// `kMaxCellsForValue` cells, so that the work is in proportion to the input.
inline constexpr Index kMaxImpliedCells = 1'000'000'000;
inline constexpr Index kMaxCellsForValue = 20;
inline constexpr Index kMaxKeyBytes = 4096;
inline constexpr Index kMaxLineBytes = Index{64} << 20;
inline constexpr Index kMaxHeaderBytes = Index{100} << 20;

}  // namespace lingauss
