#pragma once

#include "lingauss/joint_bayesian.h"
#include "table/screening.h"

namespace lingauss {

/// Whether a row's length shows its scale, as an embedding's does. It does not where there are few columns,
/// or one outweighs the rest. `sizes` has each column's typical or greatest magnitude.
bool length_tells_scale(const Vector& sizes);

/// Its `far_deviations` are the default.
RowRecord record_of(const ScreenReport& screen);

/// The deviation of each column under B + W, or infinity for one that the model ignores.
Vector column_deviations(const JointBayesian& model);

/// `RowRecord::far_deviations` for a model of the screened rows.
double far_deviations_of(const JointBayesian& model, const ScreenReport& screen);

}  // namespace lingauss
