#pragma once

#include <map>
#include <optional>

#include "tuning/folds/folds.h"
#include "tuning/folds/held_out.h"
#include "tuning/search/choice_search.h"
#include "tuning/search/pair_scores.h"

namespace lingauss {

/// A few expanded steps rank the candidates as converged ones would.
inline constexpr JointBayesianOptions kFoldEm{.tolerance = 1e-5, .max_iterations = 2};

/// Scores choices on held-out identities, after one preprocessing.
class CrossValidation {
 public:
  /// `parts` are from a `FoldPass` with this preprocessing. `rows` are the sample's, with their gaps filled
  /// unless the preprocessing does that. They and `folds` must outlive this.
  CrossValidation(Preprocessing preprocessing, std::vector<Moments> parts, const Folds& folds,
                  const Matrix& rows);
  CrossValidation(const CrossValidation&) = delete;
  CrossValidation& operator=(const CrossValidation&) = delete;

  /// minCllr under each rescaling. A candidate whose early loss is above `bar` goes no further.
  HeldOutLosses losses(const Choices& choices, std::span<const Rescaling> rescalings, double bar,
                       const Execution& execution);

  /// The fewest rows beyond each identity's first that a fold trains on. EM can fit no more axes than that.
  [[nodiscard]] Index least_repeats() const;
  /// With narrow rows a fold costs so little that every candidate sees them all.
  [[nodiscard]] bool is_cheap() const {
    constexpr Index kLeastRacedColumns = 100;
    return preprocessing_.columns < kLeastRacedColumns;
  }
  /// How many folds a candidate sees before it may be dropped.
  [[nodiscard]] Index early_folds() const;
  PairTerms pair_terms(Index fold, const Choices& choices, Precision precision, double between_weight = 1);
  /// Of the first `folds`.
  std::vector<TrialScores> trial_scores(const Choices& choices, Index folds, const Execution& execution);

  /// Adds to a fold's chain what was fitted apart from it.
  using Extension = std::function<Verifier::Chain(Verifier::Chain, Index fold)>;
  /// `extend` may be empty. Throws `SingularCovariance` where a fold cannot be fitted or scored.
  std::vector<HeldOutFold> held_out_folds(const Choices& choices, const TuningSample& sample,
                                          const Extension& extend, const Execution& execution);

  [[nodiscard]] const Preprocessing& preprocessing() const { return preprocessing_; }
  /// Of every identity, or of those outside one fold.
  [[nodiscard]] Moments moments(Index left_out = -1) const { return pooled_moments(parts_, left_out); }

 private:
  struct FoldFit {
    std::optional<Candidates> candidates;
    Matrix held_out;
    std::map<const UnshrunkFit*, PairScorer> scorers;
  };
  Candidates& candidates(Index fold);
  HeldOutFold held_out_fold(Index fold, const Choices& choices, const TuningSample& sample,
                            const Extension& extend);

  Preprocessing preprocessing_;
  std::vector<Moments> parts_;
  const Folds& folds_;
  const Matrix& rows_;
  std::vector<FoldFit> fits_;
};

/// Of the cosines of centred rows, on the folds' trials.
double cosine_eer(const TuningSample& sample, const Folds& folds, const Execution& execution);

}  // namespace lingauss
