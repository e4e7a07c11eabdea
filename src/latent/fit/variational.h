#pragma once

#include <limits>

#include "latent/e_step/e_step.h"
#include "latent/fit/table.h"

// The updates of variational Bayesian PCA, after Ilin and Raiko (2010). Component k's loadings have the prior
// N(0, v_k), the mean has a flat one, and the posterior is a product of Gaussians: one for each row's z and
// one for each column's [w; m]. The v_k and the noise maximise the bound.

namespace lingauss {

struct VariationalState {
  Factors factors;
  /// v_k
  Vector prior;
  /// A component's stability is the product of its ratios of signal to posterior variance, in its loadings
  /// and in its z. It can last only at 1 or more. Well below that it would only fade, and slowly.
  double least_stability = std::numeric_limits<double>::infinity();
};

enum class GapTreatment : std::uint8_t {
  left_out,
  /// The gaps share a Gaussian with their row's z, and so all columns share one uncertainty. The bound is a
  /// little lower, and a step costs what one of scatter EM does.
  integrated
};

struct VariationalEStep {
  LatentStatistics sums;
  /// How many the sums cover.
  double cells = 0;
  /// Of a state that has an uncertainty.
  double bound = -std::numeric_limits<double>::infinity();
};

VariationalEStep variational_e_step(const LatentTable& table, const VariationalState& state,
                                    GapTreatment gaps);

/// Updates the posterior of each column's [w; m], and then the noise.
void update_columns(VariationalState& state, const VariationalEStep& expected);

/// Centres and whitens z, turns it so that E[W'W] is diagonal, drops the components that are less stable than
/// `least_stability`, and updates the prior.
VariationalState update_components(VariationalState state, const LatentStatistics& sums,
                                   double least_stability);

}  // namespace lingauss
