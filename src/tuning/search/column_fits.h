#pragma once

#include <map>
#include <optional>

#include "tuning/folds/folds.h"
#include "tuning/search/pair_scores.h"

namespace lingauss {

/// A few expanded steps rank the candidates as converged ones would.
inline constexpr JointBayesianOptions kFoldEm{.tolerance = 1e-5, .max_iterations = 2};

/// Where EM starts.
inline constexpr JointBayesianOptions kMomentEstimates{.max_iterations = 0};

/// Each fold's models of the columns, after one preprocessing. Threads may ask for different folds at once.
class ColumnFits {
 public:
  /// `parts` are from a `FoldPass` with this preprocessing. `rows` are the sample's, with their gaps filled
  /// unless the preprocessing does that. They and `folds` must outlive this.
  ColumnFits(Preprocessing preprocessing, std::vector<Moments> parts, const Folds& folds, const Matrix& rows)
      : preprocessing_(std::move(preprocessing)),
        parts_(std::move(parts)),
        folds_(folds),
        rows_(rows),
        fits_(folds.size()) {}
  ColumnFits(const ColumnFits&) = delete;

  Candidates& candidates(Index fold);
  PairTerms pair_terms(Index fold, const Choices& choices, double between_weight = 1);
  JointBayesian model(Index fold, const Choices& choices);

  /// The fewest rows beyond each identity's first that a fold trains on. EM can fit no more axes than that.
  [[nodiscard]] Index least_repeats() const;
  [[nodiscard]] const Preprocessing& preprocessing() const { return preprocessing_; }
  /// Of every identity, or of those outside one fold.
  [[nodiscard]] Moments moments(Index left_out = -1) const { return pooled_moments(parts_, left_out); }

 private:
  struct FoldFit {
    std::optional<Candidates> candidates;
    /// By the number of directions.
    std::map<Index, PairScorer> scorers;
  };

  Preprocessing preprocessing_;
  std::vector<Moments> parts_;
  const Folds& folds_;
  const Matrix& rows_;
  std::vector<FoldFit> fits_;
};

}  // namespace lingauss
