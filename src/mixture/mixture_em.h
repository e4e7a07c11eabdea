#pragma once

#include "mixture/mixture_e_step.h"

namespace lingauss {

/// The rows of a mixture's fit, and the coordinates in which their columns have mean 0.
struct MixtureProblem {
  const Dataset* data;
  const Execution* execution;
  ColumnTransform coordinates;
  /// Of each coordinate.
  Vector variances;
  Index rows;
  NoiseModel noise;
};

struct MixtureEstimate {
  MixtureFactors mixture;
  /// The log-likelihood before each step and after the last, in the problem's coordinates.
  std::vector<double> history;
  bool converged = false;

  [[nodiscard]] double log_likelihood() const { return history.back(); }
};

/// The fewest rows that a cluster may hold: two more than it could pass through exactly.
inline double least_cluster_rows(Index rank) { return static_cast<double>(rank + 3); }

/// EM under weak priors. It drops a cluster that shrinks below `least_cluster_rows`.
MixtureEstimate fit_mixture_by_em(const MixtureProblem& problem, MixtureFactors start, StoppingRule stopping);

/// Those whose noise is at its floor in every cluster.
std::vector<Index> noiseless_coordinates(const MixtureFactors& mixture, NoiseModel noise);

}  // namespace lingauss
