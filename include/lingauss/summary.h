#pragma once

#include <limits>
#include <vector>

#include "lingauss/message.h"

namespace lingauss {

/// What a fit saw, and why it stopped.
struct FitSummary {
  Index rows = 0;
  /// 0 for a model without labels.
  Index identities = 0;
  int iterations = 0;
  /// False where the fit ran out of iterations. The model is then the best one reached.
  bool converged = true;
  /// Of the observed training cells under the final model, in the data's own units.
  double log_likelihood = std::numeric_limits<double>::quiet_NaN();
  std::vector<double> log_likelihood_history;
  /// What the user should know about the data or the result, a sentence or two each.
  std::vector<Message> warnings;
};

}  // namespace lingauss
