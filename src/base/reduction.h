#pragma once

#include <algorithm>
#include <vector>

#include "base/parallel.h"
#include "base/wire.h"

// Sums over threads. Each worker has its own, and they are merged in order, so a run repeats exactly.

namespace lingauss {

/// How many threads a block of rows repays, when each needs `bytes` of its own and a row takes about
/// `row_work` multiply-adds.
inline int useful_workers(const Rows& rows, double row_work, double bytes, const Execution& execution) {
  constexpr double kLeastWork = 1.5e6;   // Takes a few times as long as starting a thread.
  constexpr double kSpareBytes = 128e6;  // For all workers, beside a quarter of the rows' own size.
  const auto count = static_cast<double>(rows.rows());
  const double room = kSpareBytes + 2 * count * static_cast<double>(rows.cols());
  return worker_count(execution,
                      static_cast<Index>(std::min({count * row_work / kLeastWork, room / bytes, count})));
}

/// One `Sums` for each worker. They are merged, by `Sums::merge`, only when they are read, so a stream of
/// small blocks does not pay for that each time.
template <class Sums>
class WorkerSums {
 public:
  WorkerSums() = default;
  /// Each worker starts from a copy of `empty`.
  explicit WorkerSums(Sums empty) : empty_(std::move(empty)) {}

  /// Calls `add(sums, first, count, worker)` for each tile of the items.
  template <class Add>
  void add_tiles(Index items, Index tile, int workers, const Execution& execution, const Add& add) {
    parts_.resize(std::max<std::size_t>(parts_.size(), workers), empty_);
    parallel_for_fixed(with_threads(execution, workers), tile_count(items, tile),
                       [&](Index task, int worker) {
                         add(parts_[worker], task * tile, std::min(tile, items - task * tile), worker);
                       });
  }

  /// Each task gets sums of its own, so any free worker may take it and the result is still the same.
  template <class Add>
  void add_tasks(Index tasks, const Execution& execution, const Add& add) {
    parts_.resize(std::max<std::size_t>(parts_.size(), tasks), empty_);
    parallel_for(execution, tasks, [&](Index task, int) { add(parts_[task], task); });
  }

  void merge(const WorkerSums& other) {
    for (const Sums& part : other.parts_) total().merge(part);
  }

  Sums& total() {
    for (std::size_t i = 1; i < parts_.size(); ++i) parts_[0].merge(parts_[i]);
    parts_.resize(1, empty_);
    return parts_[0];
  }

  void exchange(Wire& wire) { wire(total()); }

 private:
  Sums empty_;
  std::vector<Sums> parts_;
};

/// The sum of `add(sums, first, count)` over the tiles of the items, starting from `empty`.
template <class Sums, class Add>
Sums sum_tiles(const Execution& execution, Index items, Index tile, Sums empty, const Add& add) {
  WorkerSums<Sums> sums(std::move(empty));
  sums.add_tiles(items, tile, worker_count(execution, tile_count(items, tile)), execution,
                 [&](Sums& own, Index first, Index count, int) { add(own, first, count); });
  return std::move(sums.total());
}

/// sum += part, where an empty matrix stands for zeros.
template <class Dense>
void add_part(Dense& sum, const Dense& part) {
  if (sum.size() == 0) {
    sum = part;
  } else if (part.size() > 0) {
    sum += part;
  }
}

/// The `Sums` that is one matrix.
struct MatrixSum {
  Matrix sum;

  void merge(const MatrixSum& other) { add_part(sum, other.sum); }
  void exchange(Wire& wire) { wire(sum); }
};

}  // namespace lingauss
