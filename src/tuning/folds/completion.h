#pragma once

#include "tuning/folds/sample.h"

namespace lingauss {

/// Whether the likelihood has a maximum, so that a model can tell of the gaps.
bool has_repeats_for_every_column(const IdentityStatistics& statistics);

/// The sample's rows with each gap drawn from its posterior, under a rough model of all the identities.
/// Unlike a mean, a draw leaves both covariances as they are, so candidates can be compared on complete rows.
/// With fewer repeats than columns, a gap gets its identity's mean.
Matrix completed_rows(const TuningSample& sample, std::uint64_t seed, const Execution& execution);

}  // namespace lingauss
