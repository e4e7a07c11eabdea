#include "base/kept_threads.h"

#include <unistd.h>

#include <chrono>
#include <vector>

namespace lingauss {
namespace {

/// The outermost of this thread.
thread_local KeptThreads* kept_threads = nullptr;

const KeptThreads::Work* dismissal() {
  static const KeptThreads::Work nothing;
  return &nothing;
}

/// Keeps its core awake through the usual gap between two steps, but gives it to any thread that has work.
const KeptThreads::Work* await_change(const std::atomic<const KeptThreads::Work*>& work,
                                      const KeptThreads::Work* before) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(1);
  while (work == before && std::chrono::steady_clock::now() < end) std::this_thread::yield();
  work.wait(before);
  return work;
}

void post(std::atomic<const KeptThreads::Work*>& work, const KeptThreads::Work* next) {
  work = next;
  work.notify_all();
}

/// Joins its threads on the way out, also when a further one cannot start. Older libc++ has no
/// `std::jthread`.
struct JoiningThreads {
  std::vector<std::thread> threads;

  ~JoiningThreads() {
    for (std::thread& thread : threads) thread.join();
  }
};

}  // namespace

KeptThreads::KeptThreads() : process_(getpid()) {
  if (kept_threads == nullptr || kept_threads->process_ != process_) kept_threads = this;
}

KeptThreads::~KeptThreads() {
  if (kept_threads == this) kept_threads = nullptr;
  for (Helper& helper : helpers_) post(helper.work, dismissal());
  for (Helper& helper : helpers_) {
    if (helper.thread.joinable()) helper.thread.join();
  }
}

void KeptThreads::run(int workers, const Work& work) {
  if (kept_threads != nullptr && !kept_threads->is_busy_ && kept_threads->process_ == getpid())
    return kept_threads->run_on_helpers(workers, work);
  JoiningThreads others;
  for (int worker = 1; worker < workers; ++worker) others.threads.emplace_back(std::cref(work), worker);
  work(0);
}

void KeptThreads::run_on_helpers(int workers, const Work& work) {
  for (int worker = 1; worker < workers; ++worker) {
    Helper& helper = worker > std::ssize(helpers_) ? helpers_.emplace_back() : helpers_[worker - 1];
    if (helper.thread.joinable()) continue;
    helper.thread = std::thread([&own = helper.work, worker] {
      for (const Work* next = nullptr; (next = await_change(own, nullptr)) != dismissal(); post(own, nullptr))
        (*next)(worker);
    });
  }
  is_busy_ = true;
  for (int worker = 1; worker < workers; ++worker) post(helpers_[worker - 1].work, &work);
  work(0);
  for (int worker = 1; worker < workers; ++worker) await_change(helpers_[worker - 1].work, &work);
  is_busy_ = false;
}

}  // namespace lingauss
