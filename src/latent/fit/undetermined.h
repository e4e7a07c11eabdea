#pragma once

#include <functional>

#include "latent/fit/table.h"

// A column that is observed in about q rows or fewer does not determine its q loadings, and maximum
// likelihood sends them far out. Such columns take no part in the fit. They are regressed on its z
// afterwards, with the other columns' loadings as their prior.

namespace lingauss {

/// The table's coordinates that have enough cells for this rank, or no gaps.
std::vector<Index> well_observed_columns(const LatentTable& table, Index rank, NoiseModel noise);

/// Fits some of a table's columns by maximum likelihood.
using PartFit = std::function<LatentEstimate(LatentTable& part, Index rank, StoppingRule)>;

/// `fit` of the whole table if it determines all its columns. The history is that of the columns fitted.
LatentEstimate fit_regularizing(LatentTable& table, Index rank, NoiseModel noise, StoppingRule stopping,
                                const PartFit& fit);

/// Counts and names the coordinates that are not among `determined`, if there are any.
void warn_of_undetermined(const LatentTable& table, const std::vector<Index>& determined,
                          LatentEstimate& estimate);

}  // namespace lingauss
