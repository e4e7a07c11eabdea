#pragma once

#include <cstdint>
#include <optional>

#include "lingauss/dataset.h"
#include "lingauss/low_rank_gaussian.h"

namespace lingauss {

struct BayesianPcaOptions {
  /// Without a value, the table's shape and its share of gaps set the limit.
  std::optional<Index> max_components = std::nullopt;
  /// Fits columns scaled to unit variance. Without a value, it does so where their units plainly differ. The
  /// model is in the data's own units either way.
  std::optional<bool> standardize = std::nullopt;
  /// The fit stops when a step raises the variational bound by less than this for each observed cell.
  double tolerance = 1e-7;
  int max_iterations = 1000;
  std::uint64_t seed = 0;
  /// The limit below which each column's gaps lie. The model keeps it, for the rows that it is given later.
  DetectionLimit detection_limit = {.has_curve = std::nullopt};
  /// Takes as samples what would stop the fit: a gap code, a row counter, a row of totals.
  bool trust_input = false;
  /// Keeps fills within a column's bounds, such as 0 for an amount.
  bool keep_support = true;
  /// Tries the fit on held-out rows, for its intervals and p-values, and keeps the table's eigenvalues.
  bool diagnostics = true;
};

/// Bayesian PCA (Bishop 1999) by variational Bayes, which drops the components that the data do not support.
/// The summary's history is that of the variational bound, and its log-likelihood that of the posterior mean.
LatentFit fit_bayesian_pca(const Dataset& data, const BayesianPcaOptions& options = {},
                           const Execution& execution = {});

}  // namespace lingauss
