#pragma once

#include <vector>

#include "lingauss/cells.h"
#include "math/softly_cut_normal.h"

namespace lingauss {

/// A gap that is known to lie between `low` and `high`. One of them may be infinite.
struct CensoredCell {
  Index column;
  double low;
  double high;
  SoftEdge edge = {};
};

/// Lists the censored cells of row i of a dense table, in ascending order of their columns. A gap without a
/// limit of its own lies below its column's detection limit; `detection_limits` is empty or has one for each
/// column, as `edges` has. `first_row` numbers the rows in errors.
void find_censored(const Cells& cells, Index i, Index first_row, const Vector& detection_limits,
                   std::vector<CensoredCell>& found, const SoftEdges& edges = {});

}  // namespace lingauss
