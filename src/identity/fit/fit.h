#pragma once

#include "identity/fit/estimator.h"

namespace lingauss {

/// Refuses labels from which the two covariances cannot be told apart.
void require_learnable(const std::vector<Index>& counts);

/// Which columns vary within enough identities to be modelled. Throws if none does.
std::vector<bool> usable_columns(const IdentityStatistics& statistics);

/// `data` serves only to name columns.
JointBayesianFit fit_statistics(const IdentityStatistics& statistics, const Dataset& data,
                                const JointBayesianOptions& options, const Execution& execution);

}  // namespace lingauss
