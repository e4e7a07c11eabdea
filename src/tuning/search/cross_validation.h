#pragma once

#include "tuning/folds/held_out.h"
#include "tuning/search/binned_cllr.h"
#include "tuning/search/kernel_fits.h"

namespace lingauss {

inline JointBayesianOptions final_em(const VerifierOptions& options) {
  return {.tolerance = options.tolerance, .max_iterations = options.max_iterations};
}

/// A candidate's held-out scores: for each rescaling, those of the first few folds.
using FoldScores = std::vector<std::vector<TrialScores>>;

/// Fits any candidate without each fold, and keeps the fits that candidates share. Once one has kernel
/// features, all must have the same choices for the columns.
class CrossValidation {
 public:
  /// The arguments must outlive this.
  CrossValidation(const TuningSample& sample, const Folds& folds, const VerifierOptions& options,
                  const Execution& execution);

  [[nodiscard]] const TuningSample& sample() const { return sample_; }
  [[nodiscard]] Index folds() const { return folds_.size(); }
  /// In all the folds.
  [[nodiscard]] Index identities() const;
  /// How many folds the budget pays for.
  [[nodiscard]] Index affordable_folds(const Candidate& candidate) const;
  /// What candidates are compared on: the sample's rows, with gaps drawn unless its axes fill them.
  [[nodiscard]] const Matrix& rows() const { return has_drawn_gaps() ? completed_ : sample_.rows; }
  [[nodiscard]] bool has_drawn_gaps() const { return completed_.size() > 0; }

  /// Adds to `scores` the folds before `end` that it lacks. Throws `SingularCovariance` where one has no fit.
  void score_folds(const Candidate& candidate, std::span<const Rescaling> rescalings, Index end,
                   FoldScores& scores);

  ColumnFits& columns(const Choices& choices);
  /// Settles on the stages of `choices`, and takes the folds' training statistics from these rows.
  FoldPass train_on(const Dataset& data, const RowFilter& filter, const Choices& choices);

  /// The stages around a `model` of the columns, with any kernel features fitted without `fold`, or on the
  /// whole sample if that is negative.
  Verifier::Chain chain(const Candidate& candidate, JointBayesian model, Index fold,
                        const Execution& execution);
  /// Follows the whole sample's `chain`. Throws `SingularCovariance` where a fold cannot be fitted or scored.
  std::vector<HeldOutFold> held_out_folds(const Candidate& candidate);

 private:
  using StagesKey = std::tuple<Standardization, ColumnWarp, bool>;
  static StagesKey key_of(const Choices& choices) {
    return {choices.standardization, choices.warp, choices.length_norm};
  }
  ColumnFits& add_columns(const Choices& choices, Preprocessing preprocessing, const FoldPass& pass);
  KernelFits& kernel(const Choices& choices);
  HeldOutFold held_out_fold(Index fold, const Candidate& candidate);

  const TuningSample& sample_;
  const Folds& folds_;
  const VerifierOptions& options_;
  const Execution& execution_;
  Matrix completed_;
  std::map<StagesKey, ColumnFits> columns_;
  std::optional<KernelFits> kernel_;
  Index tried_ = 0;
};

/// Of cosines on the folds' trials, about the mean of the rows outside each fold.
double cosine_eer(const TuningSample& sample, const Folds& folds, const Execution& execution);

}  // namespace lingauss
