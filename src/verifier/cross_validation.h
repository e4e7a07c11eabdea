#pragma once

#include <map>
#include <optional>

#include "verifier/choice_search.h"
#include "verifier/folds.h"
#include "verifier/held_out.h"
#include "verifier/pair_scores.h"

namespace lingauss {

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

  /// Throws `SingularCovariance` where a fold cannot be fitted or scored.
  std::vector<HeldOutFold> held_out_folds(const Choices& choices, const TuningSample& sample,
                                          const Execution& execution);

  [[nodiscard]] const Preprocessing& preprocessing() const { return preprocessing_; }
  /// Of every identity.
  [[nodiscard]] Moments moments() const { return pooled_moments(parts_); }

 private:
  struct FoldFit {
    std::optional<Candidates> candidates;
    Matrix held_out;
    std::map<const UnshrunkFit*, PairScorer> scorers;
  };
  Candidates& candidates(Index fold);
  HeldOutFold held_out_fold(Index fold, const Choices& choices, const TuningSample& sample);
  std::vector<Vector> pair_scores(Index fold, const Choices& choices, std::span<const Rescaling> rescalings,
                                  Precision precision);

  Preprocessing preprocessing_;
  std::vector<Moments> parts_;
  const Folds& folds_;
  const Matrix& rows_;
  std::vector<FoldFit> fits_;
};

/// Of the cosines of centred rows, on the folds' trials.
double cosine_eer(const TuningSample& sample, const Folds& folds, const Execution& execution);

}  // namespace lingauss
