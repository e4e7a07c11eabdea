#pragma once

#include "identity/estimator.h"

namespace lingauss {

/// Refuses labels from which the two covariances cannot be told apart.
void require_learnable(const std::vector<Index>& counts);

/// Which columns vary within enough identities to be modelled. Throws if none does.
std::vector<bool> usable_columns(const IdentityStatistics& statistics);

/// Whether the identities' means differ by more than their samples' variation explains.
bool identities_differ(const Moments& moments, const Execution& execution);

inline constexpr const char* kChanceWarning =
    "The identities differ no more than by chance, so the scores carry little evidence. Check the labels.";

/// `data` serves only to name columns.
JointBayesianFit fit_statistics(const IdentityStatistics& statistics, const Dataset& data,
                                const JointBayesianOptions& options, const Execution& execution);

}  // namespace lingauss
