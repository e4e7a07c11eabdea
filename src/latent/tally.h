#pragma once

#include <algorithm>
#include <vector>

#include "compute/parallel.h"
#include "compute/wire.h"

namespace lingauss {

/// How many threads a block of rows repays, when each needs `bytes` of its own and a row takes about
/// `row_work` multiply-adds.
inline int useful_workers(const Rows& rows, double row_work, double bytes, const Execution& execution) {
  constexpr double kLeastWork = 1.5e6;
  constexpr double kSpareBytes = 128e6;
  const auto count = static_cast<double>(rows.rows());
  const double room = kSpareBytes + 2 * count * static_cast<double>(rows.cols());
  return worker_count(execution,
                      static_cast<Index>(std::min({count * row_work / kLeastWork, room / bytes, count})));
}

/// The statistics of a pass, as one `Sums` for each thread. They are merged only when they are read, so a
/// stream of small blocks does not pay for that each time. A default `Sums` has seen no rows.
template <class Sums>
class Tally {
 public:
  /// Calls `add(sums, first, count, worker)` for each tile of rows.
  template <class Add>
  void add_tiles(Index rows, Index tile, int workers, const Execution& execution, const Add& add) {
    parts_.resize(std::max<std::size_t>(parts_.size(), workers));
    parallel_for_fixed(with_threads(execution, workers), tile_count(rows, tile), [&](Index task, int worker) {
      add(parts_[worker], task * tile, std::min(tile, rows - task * tile), worker);
    });
  }

  void merge(const Tally& other) {
    for (const Sums& part : other.parts_) total().merge(part);
  }

  Sums& total() {
    for (std::size_t i = 1; i < parts_.size(); ++i) parts_[0].merge(parts_[i]);
    parts_.resize(1);
    return parts_[0];
  }

  void exchange(Wire& wire) { wire(total()); }

 private:
  std::vector<Sums> parts_;
};

/// sum += part, where an empty matrix stands for zeros.
template <class Dense>
void add_part(Dense& sum, const Dense& part) {
  if (sum.size() == 0) {
    sum = part;
  } else if (part.size() > 0) {
    sum += part;
  }
}

}  // namespace lingauss
