#pragma once

#include "lingauss/matrix.h"

// Input past one of these limits is refused before anything is allocated for it.

namespace lingauss {

inline constexpr Index kMaxColumns = 1'000'000;
inline constexpr Index kMaxKeyBytes = 4096;
inline constexpr Index kMaxLineBytes = Index{64} << 20;
inline constexpr Index kMaxHeaderBytes = Index{100} << 20;

}  // namespace lingauss
