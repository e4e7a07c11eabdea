#pragma once

#include "lingauss/calibration.h"

namespace lingauss {

/// Replaces each score by `softened` of it, to rounding. The scores are finite.
template <class T>
void soften_scores(View<T> scores, const Bounds& tails);

}  // namespace lingauss
