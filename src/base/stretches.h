#pragma once

#include "lingauss/matrix.h"

namespace lingauss {

/// Calls `run<Count>(first)` on stretches of `Count` vectors that cover `width` values: as many of `Most`
/// vectors as fit, and then the rest. A kernel can hold a stretch in registers.
template <int Bytes, int Most = 4, class Run>
void for_each_stretch(Index width, const Run& run, Index first = 0) {
  constexpr Index kValues = Index{Most} * Bytes / 8;
  for (; first + kValues <= width; first += kValues) run.template operator()<Most>(first);
  if constexpr (Most > 1) for_each_stretch<Bytes, Most - 1>(width, run, first);
}

}  // namespace lingauss
