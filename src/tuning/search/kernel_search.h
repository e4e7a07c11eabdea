#pragma once

#include <memory>

#include "tuning/search/cross_validation.h"
#include "verifier/chain/kernel_features.h"

// Kernel features get a Joint Bayesian model of their own, and the verifier takes them to be independent of
// the columns, so that the two ratios add. That estimates no covariance between the two, which measures
// better than one model of both and costs less.

namespace lingauss {

struct KernelChoices {
  Index features = 0;
  KernelMetric metric = KernelMetric::telling_components;
  /// The shrinkage of the features' model, and the rescaling of the whole.
  Choices model;
  /// What the columns' between-identity covariance is multiplied by, since the features repeat its evidence.
  double column_weight = 1;
};

/// Adds kernel features to a chain whose other choices have been made.
class KernelSearch {
 public:
  /// `rows` are the sample's, as `columns` was given them. The references must outlive this.
  KernelSearch(CrossValidation& columns, const Choices& choices, const Matrix& rows,
               const std::vector<Index>& labels, const Folds& folds, const VerifierOptions& options,
               const Execution& execution);
  KernelSearch(const KernelSearch&) = delete;
  ~KernelSearch();

  /// Whether there are to be kernel features: the options ask for them, or they win clearly.
  bool choose();
  [[nodiscard]] const KernelChoices& choices() const { return best_.choices; }

  /// The chain with the chosen features, fitted without `fold`, or on the whole sample if that is negative.
  /// Threads may ask for different folds at once.
  Verifier::Chain extended(Verifier::Chain chain, Index fold, const Execution& execution);

 private:
  struct FeatureFit;
  /// Some choices, with their fits and their loss on the first few folds.
  struct Candidate {
    KernelChoices choices;
    std::vector<std::unique_ptr<FeatureFit>> fits;
    double loss = std::numeric_limits<double>::infinity();
  };

  std::unique_ptr<FeatureFit> fit_features(const KernelChoices& choices, Index fold,
                                           const Execution& execution);
  /// Fits the candidate's features for each of the first `folds` that lacks them.
  void fit_folds(Candidate& candidate, Index folds);
  /// With the best shrinkage and weight, searched from those of `start`.
  Candidate tuned(const KernelChoices& start);
  std::vector<PairTerms> feature_terms(Candidate& candidate, const Choices& model);
  std::vector<TrialScores> joint_scores(std::span<const PairTerms> features, double column_weight,
                                        Rescaling rescaling);
  bool search(Index first_count);
  bool confirm();

  CrossValidation& columns_;
  Choices column_choices_;
  /// The sample after the columns' preprocessing.
  Matrix rows_;
  const std::vector<Index>& labels_;
  const Folds& folds_;
  const VerifierOptions& options_;
  const Execution& execution_;
  Index early_count_;
  /// For each fold, and last for the whole sample.
  std::vector<std::optional<PrincipalComponents>> components_;
  /// For each fold, by the columns' weight.
  std::vector<std::map<double, PairTerms>> column_terms_;
  Candidate best_;
  Index tried_ = 0;
};

}  // namespace lingauss
