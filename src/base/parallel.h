#pragma once

#include <algorithm>
#include <functional>

#include "lingauss/execution.h"

// Threads live only for one call, so nothing is left to hang after a fork.

namespace lingauss {

/// For work inside a task, which must neither start threads nor call the user's callback.
inline const Execution kSerial{.threads = 1};

/// How many workers would share `tasks` tasks: at least 1.
int worker_count(const Execution& execution, Index tasks);

/// Tells the callback how far the work is, and throws `Cancelled` if it says so.
void poll(const Execution& execution, const Progress& progress = {});

/// `execution`, which must outlive the result, on this many threads.
inline Execution with_threads(const Execution& execution, int threads) {
  return {threads, [&execution](const Progress& progress) {
            poll(execution, progress);
            return true;
          }};
}

using Task = std::function<void(Index task, int worker)>;

/// Runs tasks 0 to `tasks` - 1 on whichever worker is free, and polls between them. If some throw, the
/// earliest task's exception is rethrown.
void parallel_for(const Execution& execution, Index tasks, const Task& run);

/// The same, but task t always goes to worker t mod `worker_count`. Sums kept for each worker and merged in
/// order then repeat exactly.
void parallel_for_fixed(const Execution& execution, Index tasks, const Task& run);

inline Index tile_count(Index items, Index tile) { return (items + tile - 1) / tile; }

/// `parallel_for` over `items` in tiles, as `run(first, count, worker)`.
template <class Function>
void for_each_tile(const Execution& execution, Index items, Index tile, const Function& run) {
  parallel_for(execution, tile_count(items, tile), [&](Index task, int worker) {
    run(task * tile, std::min(tile, items - task * tile), worker);
  });
}

}  // namespace lingauss
