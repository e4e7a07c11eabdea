#pragma once

#include <functional>

#include "latent/fit/table.h"
#include "latent/model/row_scores.h"

namespace lingauss {

/// Tries a fit on rows that it has not seen, to check its rank, its intervals and its p-values.
///
/// As a rule, the effect of leaving a row out is computed from its leverage, which costs one look at a sample
/// of the rows. But few rows with gaps let a model fit their noise in ways that no leverage shows, so such a
/// table is fitted again without each of five folds. A complete wide one has its rows left out exactly.
class HeldOutCheck {
 public:
  /// Fits another table, no more exactly than the rule asks.
  using Refit = std::function<LatentEstimate(LatentTable&, Index rank, StoppingRule)>;

  HeldOutCheck(const LatentTable& table, LowRankGaussian::Kind kind, Refit refit)
      : table_(&table), kind_(kind), refit_(std::move(refit)) {}

  /// This rank, or a lower one that predicts held-out cells better.
  Index checked_rank(Index rank);

  /// Y Y' / n of a complete wide table, and its leading eigenpairs, where the fit has them anyway.
  void set_outer_product(Matrix outer, Spectrum leading) {
    outer_ = std::move(outer);
    outer_axes_ = std::move(leading);
  }

  /// The fit, with what held-out rows show and the table's eigenvalues, if the table's options ask for them.
  LatentFit finish(LatentEstimate estimate, LatentFindings findings, const Matrix& correlations = {});

 private:
  /// The scores of the first `folds` folds.
  struct Trial {
    Index rank = -1;
    Index folds = 0;
    RowScores scores = {};
  };

  [[nodiscard]] bool has_few_rows(Index rank) const;
  [[nodiscard]] bool needs_folds(Index rank) const;
  void add_folds(Trial& trial, Index folds) const;
  [[nodiscard]] RowScores scores_of_fold(Index fold, Index rank, const Execution& execution) const;
  [[nodiscard]] RowScores scores_of(const LowRankGaussian& model);
  [[nodiscard]] std::vector<Distance> exact_distances(const LowRankGaussian& model);

  const LatentTable* table_;
  LowRankGaussian::Kind kind_;
  Refit refit_;
  Trial best_;
  Matrix outer_;
  Spectrum outer_axes_;
};

}  // namespace lingauss
