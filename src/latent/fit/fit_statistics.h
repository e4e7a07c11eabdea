#pragma once

#include <optional>

#include "latent/fit/table.h"

namespace lingauss {

/// Compares a factor model with the saturated one, which has any covariance. There is nothing to compare
/// where that has no maximum or would take far longer than the fit: with censored cells, no more rows than
/// columns, or many gaps in a wide table.
std::optional<FitStatistics> fit_statistics_of(const LatentTable& table, const LatentEstimate& estimate);

}  // namespace lingauss
