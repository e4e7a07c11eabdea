#include <dlfcn.h>
#include <pthread.h>

#include <mutex>

#include "linalg/blas.h"

namespace lingauss {
namespace {

struct ThreadControl {
  int (*get)() = nullptr;
  void (*set)(int) = nullptr;
  /// An OpenBLAS that is built with OpenMP takes its threads from a setting of the calling thread.
  bool by_thread = false;
  std::mutex mutex;
  int holders = 0;
  int threads_before = 1;

  // A look-up from the object that holds dgemm also searches what that object links to, so this finds the
  // library in use even where another BLAS, such as NumPy's, is loaded too.
  ThreadControl() {
    Dl_info owner{};
    if (dladdr(reinterpret_cast<void*>(blas().dgemm), &owner) == 0) return;
    void* library = dlopen(owner.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    const auto find = [&](const char* name) { return dlsym(library ? library : RTLD_DEFAULT, name); };
    const auto bind = [&](const char* getter, const char* setter) {
      get = reinterpret_cast<int (*)()>(find(getter));
      set = reinterpret_cast<void (*)(int)>(find(setter));
      return get && set;
    };
    constexpr int kOpenMp = 2;  // OPENBLAS_OPENMP in its cblas.h
    const auto threading = reinterpret_cast<int (*)()>(find("openblas_get_parallel"));
    by_thread = threading && threading() == kOpenMp && bind("omp_get_max_threads", "omp_set_num_threads");
    if (by_thread) return;
    constexpr const char* kNames[][2] = {{"scipy_openblas_get_num_threads", "scipy_openblas_set_num_threads"},
                                         {"flexiblas_get_num_threads", "flexiblas_set_num_threads"},
                                         {"openblas_get_num_threads", "openblas_set_num_threads"},
                                         {"MKL_Get_Max_Threads", "MKL_Set_Num_Threads"}};
    for (const auto& [getter, setter] : kNames) {
      if (bind(getter, setter)) break;
    }
  }
};

ThreadControl& thread_control() {
  static ThreadControl control;
  // A child must not inherit the mutex locked by a thread that it does not have.
  constexpr auto kUnlock = [] { control.mutex.unlock(); };
  [[maybe_unused]] static const int registered =
      pthread_atfork([] { control.mutex.lock(); }, kUnlock, kUnlock);
  return control;
}

}  // namespace

SerialBlas::SerialBlas() {
  ThreadControl& control = thread_control();
  if (control.by_thread) {
    own_threads_before_ = control.get();
    control.set(1);
    return;
  }
  const std::scoped_lock lock(control.mutex);
  if (control.holders++ > 0 || !control.get || !control.set) return;
  control.threads_before = control.get();
  if (control.threads_before != 1) control.set(1);
}

SerialBlas::~SerialBlas() {
  ThreadControl& control = thread_control();
  if (control.by_thread) {
    control.set(own_threads_before_);
    return;
  }
  const std::scoped_lock lock(control.mutex);
  if (--control.holders == 0 && control.threads_before != 1) control.set(control.threads_before);
}

}  // namespace lingauss
