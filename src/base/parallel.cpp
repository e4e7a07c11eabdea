#include "base/parallel.h"

#include <atomic>
#include <mutex>

#include "base/checks.h"
#include "base/kept_threads.h"
#include "base/resources.h"

namespace lingauss {
namespace {

void run_tasks(const Execution& execution, Index tasks, const Task& run, bool fixed) {
  const int workers = worker_count(execution, tasks);
  std::atomic<Index> next = workers;
  std::atomic<Index> end = tasks;  // Falls to the earliest task that has failed.
  std::mutex mutex;
  std::exception_ptr error;
  const auto work = [&](int worker) {
    for (Index task = worker; task < end; task = fixed ? task + workers : next++) {
      try {
        run(task, worker);
        if (worker == 0) poll(execution);
      } catch (...) {
        const std::scoped_lock lock(mutex);
        if (task < end) {
          end = task;
          error = std::current_exception();
        }
      }
    }
  };
  if (workers == 1) {
    work(0);
  } else {
    KeptThreads::run(workers, std::cref(work));
  }
  if (error) std::rethrow_exception(error);
}

}  // namespace

int worker_count(const Execution& execution, Index tasks) {
  if (execution.threads < 0) fail("the number of threads is ", execution.threads, "; it cannot be negative");
  if (tasks <= 1) return 1;
  const int threads = execution.threads > 0 ? execution.threads : usable_cores();
  return static_cast<int>(std::clamp<Index>(threads, 1, tasks));
}

void poll(const Execution& execution, const Progress& progress) {
  if (execution.on_progress && !execution.on_progress(progress)) throw Cancelled();
}

void parallel_for(const Execution& execution, Index tasks, const Task& run) {
  run_tasks(execution, tasks, run, false);
}

void parallel_for_fixed(const Execution& execution, Index tasks, const Task& run) {
  run_tasks(execution, tasks, run, true);
}

}  // namespace lingauss
