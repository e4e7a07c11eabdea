#pragma once

#include "clustering/partition.h"

// A model from another domain, or from few identities, expects one identity's rows to lie too close, and
// would split every identity. Without a calibration, the rows themselves must show that.

namespace lingauss {

/// The rows `taken`, each times `scale`, with their evidence.
SetSums scaled_rows(const JointBayesian& model, const SetSums& rows, std::span<const Index> taken,
                    double scale, const Execution& execution);

/// What to multiply the rows by so that their clusters vary no more than the model expects: at most 1, and
/// exactly 1 unless the excess is clear. It looks at the first complete rows.
double scale_to_fit_clusters(const JointBayesian& model, const SetSums& rows, const MergeRule& rule,
                             const Execution& execution);

}  // namespace lingauss
