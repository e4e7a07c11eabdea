#pragma once

#include <cstdint>
#include <optional>

#include "lingauss/dataset.h"
#include "lingauss/low_rank_gaussian.h"

namespace lingauss {

enum class PpcaMethod : std::uint8_t {
  /// The cheaper of the two below.
  automatic,
  /// From the eigenvectors of the covariance. It needs complete rows.
  closed_form,
  /// Passes over the rows. It takes gaps, and its cost is linear in the number of columns.
  em
};

struct PpcaOptions {
  /// Without a value, the rank is chosen: by Minka's evidence for complete rows, and by BIC with gaps.
  std::optional<Index> components = std::nullopt;
  PpcaMethod method = PpcaMethod::automatic;
  /// Fits columns scaled to unit variance. Without a value, it does so where their units plainly differ. The
  /// model is in the data's own units either way.
  std::optional<bool> standardize = std::nullopt;
  /// With gaps, the fit stops when a step promises less log-likelihood than this for each observed cell.
  /// Without them, it stops when the eigenvectors' relative residuals are below it.
  double tolerance = 1e-9;
  int max_iterations = 1000;
  std::uint64_t seed = 0;
  /// The limit below which each column's gaps lie. The model keeps it, for the rows that it is given later.
  DetectionLimit detection_limit = {.has_curve = std::nullopt};
  /// Takes as samples what would stop the fit: a gap code, a row counter, a row of totals.
  bool trust_input = false;
  /// Keeps fills within a column's bounds, such as 0 for an amount.
  bool keep_support = true;
  /// Tries the fit on held-out rows, for its rank, intervals and p-values, and keeps the table's eigenvalues.
  bool diagnostics = true;
  /// With a value, the data is the covariance or correlation matrix of so many rows, whose mean is 0.
  std::optional<Index> observations = std::nullopt;
};

/// Probabilistic PCA (Tipping and Bishop 1999), by maximum likelihood of the observed cells.
///
///     auto [model, summary] = fit_ppca(data, {.components = 20});
LatentFit fit_ppca(const Dataset& data, const PpcaOptions& options = {}, const Execution& execution = {});

}  // namespace lingauss
