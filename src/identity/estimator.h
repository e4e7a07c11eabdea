#pragma once

#include "identity/frame.h"
#include "identity/moments.h"

// The updates of Joint Bayesian on complete data. Each takes moments in the current model's own coordinates,
// where W = I and B = diag(psi), and returns the next model in those coordinates.

namespace lingauss {

Moments in_frame(const Moments& moments, const Frame& frame, const Execution& execution);

/// Of the rows behind `moments`, which are in the coordinates of `frame`.
double log_likelihood(const Moments& moments, const Frame& frame);

/// LDA's matrices. The moments may be in any coordinates.
Frame scatter_estimate(const Moments& moments, const Execution& execution);

/// Where EM starts: the unbiased moment estimates, with psi a little above 0. Any coordinates will do.
Frame moment_estimate(const Moments& moments, const Execution& execution);

/// One step of EM with parameter expansion.
Frame em_step(const Moments& moments, const Vector& psi, const Execution& execution);

/// One step of the paper's update.
Frame paper_step(const Moments& moments, const Vector& psi, const Execution& execution);

struct Estimate {
  Frame frame;
  std::vector<double> history;
  int iterations = 0;
  bool converged = true;
};

/// Runs a method to its end, on moments in any coordinates in which `within` is positive definite.
Estimate estimate(const Moments& moments, const JointBayesianOptions& options, const Execution& execution);

int iteration_limit(const JointBayesianOptions& options);

}  // namespace lingauss
