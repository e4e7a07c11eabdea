#pragma once

#include <functional>

#include "latent/climb.h"
#include "latent/table.h"

namespace lingauss {

/// The ranks' evidence for complete rows (Minka 2000). `eigenvalues` are the covariance's, in descending
/// order and in a table's frame; zeros may be left off. `columns` counts those that vary.
LatentFindings minka_evidence(const Vector& eigenvalues, Index rows, Index columns);

/// How many leading axes stand above what noise alone would give. It is only a place to start from.
Index guess_rank(LatentTable& table, std::uint64_t seed);

/// Walks from a guess to a rank of at most `most` whose BIC is better than its neighbours'. `fit` need be no
/// more exact than the `Stopping` that it gets.
LatentFindings search_by_bic(LatentTable& table, Index most, std::uint64_t seed,
                             const std::function<LatentEstimate(Index, Stopping)>& fit);

Index best_rank(const LatentFindings& findings);

}  // namespace lingauss
