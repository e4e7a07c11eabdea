#pragma once

#include "identity/scoring/fading_calibration.h"
#include "lingauss/verifier.h"

namespace lingauss {

/// The chain's lines, as a scorer takes them. `FinalMap` follows.
FadingCalibration fading_calibration(const Verifier::Chain& chain);

/// Fits the chain's line, and its curve if it `fits_curve`, to raw scores.
void fit_chain_calibration(const SplitScores& raw, Verifier::Chain& chain);

/// Sets the chain's bounds from raw scores under its calibration, and returns how those scores then do.
Evaluation validate_calibration(SplitScores raw, Verifier::Chain& chain);

}  // namespace lingauss
