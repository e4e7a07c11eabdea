#pragma once

#include <algorithm>
#include <optional>

#include "identity/fit/estimator.h"
#include "lingauss/tuning.h"
#include "tuning/folds/preprocessing.h"

namespace lingauss {

/// Relative to the largest, a smaller variance is the rounding of a decomposition.
inline constexpr double kNullAxis = 1e-13;

/// A fit on some number of principal axes, before shrinkage.
struct UnshrunkFit {
  Vector mean;
  /// Orthonormal columns, or empty for the columns themselves.
  Matrix axes;
  /// Along those axes, W, and B = L'L - `noise_share` W for the `loadings` L. The share is 0 after EM, and
  /// otherwise W is diagonal.
  Matrix within;
  Matrix loadings;
  double noise_share = 0;
  /// Further directions, in which no row has anything, and W's variance in them.
  Index unseen = 0;
  double unseen_within = 0;
  /// Its history is empty where the moments' estimates had to serve.
  Estimate estimate;
};

/// All that shrinking needs to know of a fit.
struct FitSizes {
  explicit FitSizes(const UnshrunkFit& fit);

  /// These two count the unseen directions.
  double directions;
  double within_trace;
  double between_trace;
  double noise_share;
};

/// W becomes `kept` W + `added` I, and B becomes `of_loadings` L'L + `of_within` W + `of_identity` I.
struct ShrinkageWeights {
  ShrinkageWeights(const FitSizes& fit, const Choices& choices);

  /// The diagonal entries that one of W gives, without L'L.
  [[nodiscard]] double within(double unshrunk) const { return kept * unshrunk + added; }
  /// The means' own noise is taken out as far as B stays a covariance.
  [[nodiscard]] double between(double unshrunk) const {
    return std::max(0.0, of_within * unshrunk + of_identity);
  }

  double kept;
  double added;
  double of_loadings;
  double of_within;
  double of_identity;
};

/// Of the rows' covariance.
Spectrum principal_axes(const Moments& moments, const Execution& execution);

/// A model that is kept has a canonical choice of axes where any would score alike, which takes time.
enum class Purpose : std::uint8_t { scoring, keeping };

/// The models that one training set gives, for any number of axes and any shrinkage.
class Candidates {
 public:
  /// `moments` are of rows after `preprocessing`, which must outlive this. A fit on more axes than
  /// `most_em_axes` uses the moments' estimates, as one with a singular scatter must.
  Candidates(Moments moments, const Preprocessing& preprocessing, const Execution& execution,
             Index most_em_axes = std::numeric_limits<Index>::max());

  /// How many a model with at most `components` has.
  [[nodiscard]] Index directions(Index components) const {
    return std::min(components, usable_ + preprocessing_.unseen_directions);
  }
  UnshrunkFit fit(Index components, const JointBayesianOptions& options, const Execution& execution);
  /// The model of rows after the stages, from one of these fits.
  [[nodiscard]] JointBayesian model(const UnshrunkFit& fit, const Choices& choices, Purpose purpose,
                                    const Execution& execution) const;

  [[nodiscard]] const Moments& moments() const { return moments_; }
  /// `principal_axes` of those, found once.
  const Spectrum& spectrum(const Execution& execution);

  /// Whether there are rows enough to tell, and the identities differ no more than by chance.
  [[nodiscard]] bool identities_seem_alike(const Execution& execution) const;

 private:
  /// The moments along at least `size` principal axes.
  const Moments& principal(Index size, const Execution& execution);
  [[nodiscard]] Index width() const { return moments_.within.rows(); }
  [[nodiscard]] double repeats() const { return moments_.between.samples() - moments_.between.identities(); }
  [[nodiscard]] double residual_deviation(const UnshrunkFit& fit) const;

  Moments moments_;
  const Preprocessing& preprocessing_;
  Index most_em_axes_;
  /// The rows' variance in each column.
  Vector variances_;
  /// How many of the moments' directions a model may use.
  Index usable_;
  /// The scatter's Cholesky factor, from the check of its rank until a fit has used it.
  std::optional<Matrix> lower_;
  Spectrum spectrum_;
  Moments principal_;
};

}  // namespace lingauss
