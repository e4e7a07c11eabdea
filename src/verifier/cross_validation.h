#pragma once

#include <optional>

#include "verifier/candidates.h"
#include "verifier/folds.h"

namespace lingauss {

/// Scores choices on held-out identities, behind one preprocessing. The data is read once, when this is made.
class CrossValidation {
 public:
  CrossValidation(const Dataset& data, const TuningSample& sample, const Folds& folds,
                  Preprocessing preprocessing, const JointBayesianOptions& gaps_em,
                  const Execution& execution);

  /// The raw held-out scores of all folds, under each rescaling in turn.
  std::vector<SplitScores> scores(const Choices& choices, std::span<const Rescaling> rescalings,
                                  const Execution& execution);

  [[nodiscard]] const Preprocessing& preprocessing() const { return preprocessing_; }
  /// Of every identity.
  [[nodiscard]] Moments moments() const { return pooled_moments(parts_); }
  /// How many of the folds are scored.
  [[nodiscard]] Index folds_in_use() const { return std::ssize(fits_); }

  Index outliers = 0;
  ColumnCoverage coverage;

 private:
  struct FoldFit {
    std::optional<Candidates> candidates;
    Matrix held_out;
  };

  const TuningSample& sample_;
  const Folds& folds_;
  Preprocessing preprocessing_;
  std::vector<Moments> parts_;
  std::vector<FoldFit> fits_;
};

/// The cosines of centred rows, on the trials of the first `count` folds.
SplitScores cosine_scores(const TuningSample& sample, const Folds& folds, Index count,
                          const ColumnScaling& centring);

}  // namespace lingauss
