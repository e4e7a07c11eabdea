#pragma once

#include <map>
#include <memory>
#include <optional>

#include "identity/fit/estimator.h"
#include "lingauss/tuning.h"
#include "tuning/folds/preprocessing.h"

// Shrinking W toward I keeps its eigenvectors. Along those, every candidate's W is diagonal, and its B is a
// diagonal plus a term of rank below the number of identities. So one decomposition serves them all.

namespace lingauss {

/// A fit on some number of principal axes, before shrinkage.
struct UnshrunkFit {
  Vector mean;
  /// W's eigenvectors as columns, and its eigenvalues.
  Matrix axes;
  Vector within;
  /// Along those axes, B = L'L - `noise_share` W, for the `loadings` L. The share is 0 after EM.
  Matrix loadings;
  double noise_share = 0;
  /// L'L, where L has so many rows that the dense form is the cheaper one. Otherwise empty.
  Matrix dense_loadings;
  /// Further directions, in which no row has anything, and W's variance in them.
  Index unseen = 0;
  double unseen_within = 0;
  /// Its history is empty where the moments' estimates had to serve.
  Estimate estimate;
};

/// W = diag(`within`) and B = diag(`between`) + `loading_weight` L'L, along a fit's axes.
struct ShrunkModel {
  ShrunkModel(const UnshrunkFit& unshrunk, const Choices& choices);

  const UnshrunkFit& fit;
  Vector within;
  Vector between;
  double loading_weight;
  double unseen_within;
  double unseen_between;
};

/// The models that one training set gives, for any number of axes and any shrinkage.
class Candidates {
 public:
  /// `moments` are of rows after `preprocessing`, which must outlive this. A fit on more axes than
  /// `most_em_axes` uses the moments' estimates, as one with a singular scatter must.
  Candidates(Moments moments, const Preprocessing& preprocessing, const JointBayesianOptions& options,
             const Execution& execution, Index most_em_axes = std::numeric_limits<Index>::max());

  /// Made once for each number of components.
  const UnshrunkFit& fit(Index components, const Execution& execution);
  /// The model of rows after the stages.
  JointBayesian model(const Choices& choices, const Execution& execution);

  /// Whether there are rows enough to tell, and the identities differ no more than by chance.
  [[nodiscard]] bool identities_seem_alike(const Execution& execution) const;

 private:
  /// The principal axes, and the moments along them.
  struct Principal {
    Spectrum spectrum;
    Moments moments;
  };
  const Principal& principal(const Execution& execution);
  [[nodiscard]] Index width() const { return moments_.within.rows(); }
  [[nodiscard]] double repeats() const { return moments_.between.samples() - moments_.between.identities(); }
  [[nodiscard]] double residual_deviation(const UnshrunkFit& fit) const;

  Moments moments_;
  const Preprocessing& preprocessing_;
  JointBayesianOptions options_;
  Index most_em_axes_;
  /// The rows' variance in each column.
  Vector variances_;
  /// How many of the moments' directions a model may use.
  Index usable_;
  std::unique_ptr<Principal> principal_;
  std::map<Index, UnshrunkFit> fits_;
};

}  // namespace lingauss
