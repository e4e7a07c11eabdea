#pragma once

#include <cstdint>
#include <optional>

#include "lingauss/dataset.h"
#include "lingauss/low_rank_gaussian.h"

namespace lingauss {

struct BayesianPcaOptions {
  /// Without a value, the table's shape and its share of gaps set the limit.
  std::optional<Index> max_components = std::nullopt;
  /// Fits columns scaled to unit variance. The model is in the data's own units either way.
  bool standardize = false;
  /// The fit stops when a step raises the variational bound by less than this for each observed cell.
  double tolerance = 1e-7;
  int max_iterations = 1000;
  std::uint64_t seed = 0;
  /// The limit below which each column's gaps lie. The model keeps it, for the rows that it is given later.
  DetectionLimit detection_limit = {};
};

/// Bayesian PCA (Bishop 1999) by variational Bayes, which drops the components that the data do not support.
/// The summary's history is that of the variational bound, and its log-likelihood that of the posterior mean.
LatentFit fit_bayesian_pca(const Dataset& data, const BayesianPcaOptions& options = {},
                           const Execution& execution = {});

}  // namespace lingauss
