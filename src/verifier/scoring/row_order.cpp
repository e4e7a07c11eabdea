#include "verifier/scoring/row_order.h"

#include <cmath>
#include <numeric>

#include "base/checks.h"
#include "base/parallel.h"

namespace lingauss {

std::vector<std::size_t> row_hashes(Rows rows, const Execution& execution) {
  constexpr Index kRowsInTask = 1024;
  std::vector<std::size_t> hashes(rows.rows());
  for_each_tile(execution, rows.rows(), kRowsInTask, [&](Index first, Index count, int) {
    std::vector<double> row(rows.cols());
    for (Index i = first; i < first + count; ++i) {
      rows.copy_row(i, row.data());
      if (count_gaps(rows, i, 0) > 0)
        std::ranges::replace_if(row, [](double x) { return std::isnan(x); }, INFINITY);
      hashes[i] = std::hash<std::string_view>()(
          {reinterpret_cast<const char*>(row.data()), row.size() * sizeof(double)});
    }
  });
  return hashes;
}

std::vector<Index> order_by_hash(std::span<const std::size_t> hashes) {
  std::vector<Index> order(hashes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](Index row) { return hashes[row]; });
  return order;
}

}  // namespace lingauss
