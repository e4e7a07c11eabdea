#pragma once

#include "tuning/search/column_fits.h"
#include "verifier/chain/kernel_features.h"

// Kernel features get a Joint Bayesian model of their own, and the verifier takes them to be independent of
// the columns, so that the two ratios add. That estimates no covariance between the two, which measures
// better than one model of both and costs less.

namespace lingauss {

inline constexpr Index kAllComponents = std::numeric_limits<Index>::max();

/// The choices that a user can fix, and those of the kernel features, which are always tuned.
struct Candidate : Choices {
  KernelMetric metric = KernelMetric::discriminant_components;
  double feature_within_shrinkage = 0;
  double feature_between_shrinkage = 0;
  BetweenTarget feature_between_target = BetweenTarget::identity;
  /// What the columns' between-identity covariance is multiplied by, since the features repeat its evidence.
  double column_weight = 1;

  auto operator<=>(const Candidate&) const = default;
};

/// Each fold's kernel features and their models, beside one model of the columns. Threads may ask for
/// different folds at once.
class KernelFits {
 public:
  /// `rows` are the sample's, as `columns` was given them. The references must outlive this.
  KernelFits(ColumnFits& columns, const Matrix& rows, const std::vector<Index>& labels, const Folds& folds,
             std::uint64_t seed, const Execution& execution);

  /// Of the columns and the features together.
  PairTerms pair_terms(Index fold, const Candidate& candidate);
  /// Adds the features to the columns' chain, fitted without `fold`, or on the whole sample if it is
  /// negative.
  void extend(Verifier::Chain& chain, const Candidate& candidate, Index fold, const Execution& execution);

 private:
  struct FeatureFit {
    KernelFeatures stage;
    Preprocessing preprocessing;
    std::unique_ptr<Candidates> candidates;
    UnshrunkFit unshrunk;
    std::unique_ptr<PairScorer> scorer;
    /// By the features' shrinkage.
    std::map<Choices, PairTerms> terms;
  };
  struct FoldFit {
    std::optional<PrincipalComponents> components;
    std::map<std::pair<KernelMetric, Index>, std::unique_ptr<FeatureFit>> features;
    /// By the columns' weight.
    std::map<double, PairTerms> column_terms;
  };
  FeatureFit& features(const Candidate& candidate, Index fold, const Execution& execution);

  ColumnFits& columns_;
  /// The sample after the columns' preprocessing.
  Matrix rows_;
  const std::vector<Index>& labels_;
  const Folds& folds_;
  std::uint64_t seed_;
  /// For each fold, and last for the whole sample.
  std::vector<FoldFit> fits_;
};

}  // namespace lingauss
