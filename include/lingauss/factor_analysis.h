#pragma once

#include <cstdint>
#include <optional>

#include "lingauss/dataset.h"
#include "lingauss/low_rank_gaussian.h"

namespace lingauss {

/// Rotations act on the loadings of the standardised columns and leave the density as it is. The last two are
/// oblique: their factors are correlated.
enum class FactorRotation : std::uint8_t { none, varimax, quartimax, oblimin, promax };

struct FactorAnalysisOptions {
  /// Without a value, the number of factors is chosen by BIC.
  std::optional<Index> components = std::nullopt;
  FactorRotation rotation = FactorRotation::none;
  /// The fit stops when a step promises less log-likelihood than this for each observed cell.
  double tolerance = 1e-9;
  int max_iterations = 1000;
  /// For the restarts, which guard against local optima.
  std::uint64_t seed = 0;
  /// Kaiser's normalisation: the rotation weighs each column alike, whatever its communality.
  bool kaiser = false;
  /// The limit below which each column's gaps lie. The model keeps it, for the rows that it is given later.
  DetectionLimit detection_limit = {.has_curve = std::nullopt};
  /// Takes as samples what would stop the fit: a gap code, a row counter, a row of totals.
  bool trust_input = false;
  /// Keeps fills within a column's bounds, such as 0 for an amount.
  bool keep_support = true;
  /// Tries the fit on held-out rows, for its intervals and p-values, and keeps the table's eigenvalues
  /// and the statistics of fit.
  bool diagnostics = true;
  /// With a value, the data is the covariance or correlation matrix of so many rows, whose mean is 0.
  std::optional<Index> observations = std::nullopt;
};

/// Factor analysis, by maximum likelihood of the observed cells. A column's noise variance is at least 0.005
/// of its variance; the model's findings list the columns at that floor.
LatentFit fit_factor_analysis(const Dataset& data, const FactorAnalysisOptions& options = {},
                              const Execution& execution = {});

}  // namespace lingauss
