#pragma once

#include "latent/e_step/factors.h"
#include "table/column_moments.h"

namespace lingauss {

/// The warning if a column with gaps has values below its detection limit, and otherwise nothing.
Message detection_limit_warning(const Dataset& data, const ColumnMoments& moments, const Vector& limits);

// What a fit by one of the two kinds of PCA says of a table that a shared noise variance does not suit.

/// The warning if the columns' deviations differ by some hundreds of times, and otherwise nothing.
Message mixed_units_warning(const Dataset& data, const ColumnMoments& moments);

/// The warning, with the data's rank, if the noise has fallen to its floor, and otherwise nothing.
Message floored_noise_warning(const Factors& factors);

}  // namespace lingauss
