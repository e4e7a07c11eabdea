#pragma once

#include <span>
#include <string>

#include "lingauss/tuning.h"
#include "verifier/held_out.h"

namespace lingauss {

/// Calibrates the fit's verifier on held-out trials, and puts their figures in its selection.
void calibrate_on_folds(std::span<const HeldOutFold> folds, const VerifierOptions& options, VerifierFit& fit);

/// Where nothing could be held out. `reason` opens the warning.
void leave_uncalibrated(const std::string& reason, const VerifierOptions& options, VerifierFit& fit);

}  // namespace lingauss
