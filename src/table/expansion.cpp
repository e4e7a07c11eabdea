#include "table/expansion.h"

#include "base/checks.h"
#include "lingauss/limits.h"

namespace lingauss {

void require_expandable(Index rows, Index columns, Index values) {
  const double cells = static_cast<double>(rows) * static_cast<double>(columns);
  if (cells <= static_cast<double>(std::max(kMaxImpliedCells, kMaxCellsForValue * values))) return;
  fail(values, " values in ", rows, " rows and ", columns, " columns imply ", std::fixed,
       std::setprecision(1), cells / 1e9,
       " billion cells, and this would go through every one. The limit is ", kMaxImpliedCells / 1'000'000'000,
       " billion where under 1 cell in ", kMaxCellsForValue,
       " has a value. PPCA, factor analysis and Bayesian PCA without detection limits read only the values: "
       "they fit such a table, give its components and densities, and fill chosen cells (impute_cells in "
       "Python). For anything else, give fewer rows at a time");
}

void require_expandable(const Cells& cells) {
  if (const auto starts = cells.sparse().starts; !starts.empty())
    require_expandable(cells.rows(), cells.cols(), starts.back() - starts.front());
}

}  // namespace lingauss
