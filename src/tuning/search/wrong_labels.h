#pragma once

#include "lingauss/tuning.h"
#include "tuning/folds/sample.h"

// Each row is scored against the mean of its identity's other rows, and against those of other identities. A
// row with a wrong label is a stranger to its identity, which then ranks anywhere among them with equal
// chance. A hard row's identity ranks lower than first, but ever more seldom toward the end.

namespace lingauss {

/// The sample's rows whose labels are disbelieved, in the data's order. There are none unless their ranks
/// show wrong labels and not a tail of hard rows. `rows` are the sample's, with any gaps filled or not.
std::vector<SuspectRow> find_wrong_labels(const TuningSample& sample, const Matrix& rows,
                                          const Execution& execution);

}  // namespace lingauss
