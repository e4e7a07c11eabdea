#pragma once

#include "latent/climb.h"
#include "latent/expectation.h"
#include "latent/table.h"

namespace lingauss {

enum class NoiseModel : std::uint8_t { shared, by_column };

/// One pass of the E-step.
Expectations expect(const LatentTable& table, const Factors& factors);

double log_likelihood_of(const LatentTable& table, const Factors& factors, const Expectations& sums);

/// A start from the leading axes of the table with its gaps filled by the means. With `scales`, those of the
/// table whose column j is multiplied by scales[j].
Factors spectral_start(LatentTable& table, Index rank, NoiseModel noise, std::uint64_t seed,
                       const Vector& scales = {});

/// Maximises the likelihood of the observed cells by parameter-expanded EM.
LatentEstimate fit_by_em(const LatentTable& table, const Factors& start, NoiseModel noise, Stopping stopping);

/// The estimate at the end of a climb. Its history begins after the first step, unless none was needed.
LatentEstimate estimate_of(Factors factors, const Ascent& ascent);

/// The noise after an EM step from `noise` to `after`, lengthened. EM covers only 1 - leverage of the way,
/// where leverage is the share of a cell's residual that its row's z absorbs.
double bold_noise(double noise, double after, double leverage);

}  // namespace lingauss
