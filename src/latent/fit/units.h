#pragma once

#include "table/column_moments.h"

namespace lingauss {

/// Words that say how the columns' units plainly differ, or nothing if they may share one. `sample` holds
/// some of the table's rows.
///
/// Units differ where one column varies ten times as much as another, unless the columns are the points of a
/// curve, such as a spectrum, or one noise variance fits them better all the same.
Message different_units(const Dataset& data, const ColumnMoments& moments, const Matrix& sample,
                        const Execution& execution);

}  // namespace lingauss
