#pragma once

#include "lingauss/cells.h"

namespace lingauss {

/// For work that visits every cell of a sparse table, present or not. It refuses a table past
/// `kMaxImpliedCells`, whose few values would stand for hours of work.
void require_expandable(Index rows, Index columns, Index values);

/// The same for any table. Only a sparse one can fail.
void require_expandable(const Cells& cells);

}  // namespace lingauss
