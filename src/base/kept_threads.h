#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <thread>

namespace lingauss {

/// While one exists, its thread's parallel steps use the same threads again. Starting a thread and waking a
/// core for it take a third of a millisecond on a virtual machine, which adds up over hundreds of short
/// steps.
class KeptThreads {
 public:
  using Work = std::function<void(int worker)>;

  KeptThreads();
  KeptThreads(const KeptThreads&) = delete;
  KeptThreads& operator=(const KeptThreads&) = delete;
  ~KeptThreads();

  /// Calls `work`, which must not throw, as worker 0 here and as each other worker on a thread of its own.
  static void run(int workers, const Work& work);

 private:
  struct Helper {
    /// Null while it has none.
    std::atomic<const Work*> work = nullptr;
    std::thread thread;
  };

  void run_on_helpers(int workers, const Work& work);

  std::deque<Helper> helpers_;
  /// The child of a fork has this object, but not its threads.
  int process_;
  bool is_busy_ = false;
};

}  // namespace lingauss
