#pragma once

#include <span>
#include <unordered_map>

#include "lingauss/verifier.h"

namespace lingauss {

/// What rows add to their sets, beside their sums.
struct ProjectedRows {
  /// 0 for a row with nothing observed.
  std::vector<Index> counts;
  /// Q, for the rows that have gaps.
  std::unordered_map<Index, Matrix> lost;
};

/// Takes raw rows through the stages, the projection and the rescaling, and writes each u times its count
/// to `sums`, which is as wide as the model's rank. Empty `counts` means 1 each.
template <class T>
ProjectedRows project_rows(const Verifier& verifier, Rows rows, std::span<const Index> counts, View<T> sums,
                           const Execution& execution);

}  // namespace lingauss
