#pragma once

#include <span>
#include <string>

#include "lingauss/tuning.h"
#include "tuning/folds/held_out.h"
#include "tuning/folds/sample.h"

namespace lingauss {

/// Gives the fit's verifier what held-out identities show: its calibration, figures, session correlation and
/// population.
void calibrate_on_folds(std::span<const HeldOutFold> folds, const TuningSample& sample, double cosine_eer,
                        const VerifierOptions& options, VerifierFit& fit, const Execution& execution);

/// Where nothing could be held out. `reason` opens the warning.
void leave_uncalibrated(const std::string& reason, const TuningSample& sample, const VerifierOptions& options,
                        VerifierFit& fit);

}  // namespace lingauss
