#pragma once

#include "identity/scoring/set_sums.h"
#include "lingauss/diarization_options.h"
#include "lingauss/metrics.h"

namespace lingauss {

/// Throws for options that contradict each other or lie out of range.
void check_diarization_options(const DiarizationOptions& options);

/// `diarize`, for rows in the model's coordinates whose scores `line` calibrates.
std::vector<Index> diarize_sets(const JointBayesian& model, const Calibration& line, const SetSums& rows,
                                const DiarizationOptions& options, std::span<const Index> initial,
                                const Execution& execution);

}  // namespace lingauss
