#pragma once

#include <functional>
#include <optional>

#include "identity/fit/moments.h"
#include "identity/sets/diagonal_form.h"

// The updates of Joint Bayesian on complete data. Each takes moments in the current model's own coordinates,
// where W = I and B = diag(psi), and returns the next model in those coordinates.

namespace lingauss {

Moments in_coordinates(const Moments& moments, const DiagonalForm& form, const Execution& execution);

/// Of the rows behind `moments`, which are in the coordinates of `form`.
double log_likelihood(const Moments& moments, const DiagonalForm& form);

/// LDA's matrices. The moments may be in any coordinates.
DiagonalForm scatter_estimate(const Moments& moments, const Execution& execution);

/// Where EM starts: the unbiased moment estimates, with psi a little above 0. Any coordinates will do.
DiagonalForm moment_estimate(const Moments& moments, const Execution& execution);

/// One step of EM with parameter expansion.
DiagonalForm em_step(const Moments& moments, const Vector& psi, const Execution& execution);

struct FisherStep {
  DiagonalForm form;
  /// The most that the likelihood's quadratic model can gain, from its slope and information before the step.
  double gain_left = 0;
};

/// One step of Fisher scoring that keeps B positive semi-definite. It takes a third of EM's steps, and can
/// leave psi = 0, but it may overshoot. Empty where it does so by so much that W is no covariance.
std::optional<FisherStep> fisher_step(const Moments& moments, const Vector& psi, const Execution& execution);

/// One step of the paper's update.
DiagonalForm paper_step(const Moments& moments, const Vector& psi, const Execution& execution);

struct Estimate {
  DiagonalForm form;
  std::vector<double> history;
  int iterations = 0;
  bool converged = true;
  /// It ended because a step lost likelihood or gave NaN, and `form` is the model before that step.
  bool step_failed = false;
};

/// A model, and the result of its E-step.
struct Iterate {
  DiagonalForm form;
  /// In the coordinates of `form`.
  Moments moments;
  double log_likelihood = 0;
};

/// The iterate after a step, which is stated in the coordinates of the one before.
using EStep = std::function<Iterate(const Iterate& before, const DiagonalForm& step)>;

/// When `maximize_likelihood` stops.
struct StoppingTest {
  /// In nats for each cell.
  double tolerance;
  double cells;
  int max_iterations;
  /// The moments include a prior, so the likelihood alone may fall on the way.
  bool is_penalized = false;
};

/// Alternates M-steps with `e_step` until the likelihood settles.
Estimate maximize_likelihood(Iterate current, const EStep& e_step, const StoppingTest& rule,
                             const Execution& execution);

/// Runs a method to its end, on moments in any coordinates in which `within` is positive definite.
Estimate estimate(const Moments& moments, const JointBayesianOptions& options, const Execution& execution);

/// An estimate as W and B = L'L, for the `loadings` L.
struct Covariances {
  Vector mean;
  Matrix within;
  Matrix loadings;
  /// Without its `form`.
  Estimate estimate;
};

/// `estimate`, with no eigenproblem larger than the identities are many. `lower` is the Cholesky factor of
/// the moments' `within`.
Covariances estimate_covariances(const Moments& moments, const Matrix& lower, JointBayesianOptions options,
                                 const Execution& execution);

int iteration_limit(const JointBayesianOptions& options);

}  // namespace lingauss
