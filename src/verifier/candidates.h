#pragma once

#include <map>

#include "identity/estimator.h"
#include "lingauss/tuning.h"

namespace lingauss {

/// The models that one training set gives, for any number of axes and any shrinkage. The principal axes are
/// found once, and EM is run once for each number of them.
class Candidates {
 public:
  /// `is_every_column`: the moments are of all columns, and not of axes fitted to these same rows.
  Candidates(const Moments& moments, bool is_every_column, const JointBayesianOptions& options,
             const Execution& execution);

  [[nodiscard]] Index axes() const { return axes_.cols(); }
  /// In the coordinates of the moments.
  DiagonalForm form(const Choices& choices, const Execution& execution);
  /// The spread that a model leaves in each direction outside its axes. `beyond` directions of the variance
  /// `beyond_variance` lie outside the moments too.
  [[nodiscard]] double residual_deviation(Index components, Index beyond = 0,
                                          double beyond_variance = 0) const;

  /// Whether there are rows enough to tell, and the identities differ no more than by chance.
  [[nodiscard]] bool identities_seem_alike(const Execution& execution) const;

  /// The EM behind `form`, before shrinkage. Its history is empty where the moments' estimates had to serve.
  [[nodiscard]] const Estimate& estimate_for(Index components) const {
    return fits_.at(std::min(components, axes())).estimate;
  }

 private:
  struct Fit {
    Vector mean;
    Matrix between;
    Matrix within;
    Estimate estimate;
  };
  [[nodiscard]] Fit fit(Index size, const Execution& execution) const;

  JointBayesianOptions options_;
  Vector origin_;
  Matrix axes_;
  Vector variances_;
  Moments moments_;
  std::map<Index, Fit> fits_;
};

}  // namespace lingauss
