#pragma once

#include <functional>

#include "latent/fit/table.h"

namespace lingauss {

/// The ranks' evidence for complete rows (Minka 2000). `eigenvalues` are the covariance's, in descending
/// order and in a table's coordinates; zeros may be left off. `columns` counts those that vary.
LatentFindings minka_evidence(const Vector& eigenvalues, Index rows, Index columns);

/// How many leading axes stand above what noise alone would give. It is only a place to start from.
struct RankGuess {
  Index rank = 0;
  /// Whether the eigenvalues fall steeply there.
  bool is_clear = false;
};

RankGuess guess_rank(LatentTable& table, std::uint64_t seed);

/// The observed cells beyond those that each row's z takes, for each parameter of the model's subspace. At 1
/// or less, the model can pass through every cell and leave no noise.
double cells_per_parameter(const LatentTable& table, Index rank);

/// The highest rank that leaves the noise half of those cells, or a clear guess that leaves it some.
Index highest_supported_rank(const LatentTable& table, RankGuess guess);

/// The highest rank that PCA chooses unasked. It is also below the number of observed cells in nearly every
/// row: a model matches a row with fewer exactly, so the noise can collapse, and imputations then run wild.
Index highest_automatic_rank(const LatentTable& table, RankGuess guess);

/// Says so if the rows' few cells have stopped a chosen rank far below the number of columns.
void warn_of_limited_rank(const LatentTable& table, const char* option, LatentEstimate& estimate);

/// Fits a table, no more exactly than the rule asks. `nearby` is null, or the best fit of that table so far.
using TrialFit =
    std::function<LatentEstimate(LatentTable&, Index rank, StoppingRule, const LatentEstimate* nearby)>;

struct RankSearch {
  LatentFindings findings;
  LatentEstimate best;
  /// The data's columns that were compared.
  std::vector<Index> columns;

  /// `best`, if it is a fit of this table.
  [[nodiscard]] const LatentEstimate* best_for(const LatentTable& table) const {
    return columns == table.transform().columns ? &best : nullptr;
  }
};

/// Walks from the guess to a rank of at most `most` whose BIC is better than its neighbours'. It compares
/// them on the columns that determine them all.
RankSearch search_by_bic(const LatentTable& table, RankGuess guess, Index most, NoiseModel noise,
                         const TrialFit& fit);

Index best_rank(const LatentFindings& findings);

}  // namespace lingauss
