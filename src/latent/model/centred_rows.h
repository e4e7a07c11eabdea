#pragma once

#include "lingauss/low_rank_gaussian.h"

namespace lingauss {

/// A model of a covariance matrix knows no means, and takes them for 0. This throws if it is one, and the
/// rows plainly have others.
void require_centred_if_means_are_unknown(const LowRankGaussian& model, const Rows& rows);

}  // namespace lingauss
