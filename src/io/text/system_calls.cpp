#include "io/text/system_calls.h"

#include <atomic>
#include <system_error>

#include "lingauss/files.h"

namespace lingauss {
namespace {

std::atomic<void (*)()> host_signal_check = nullptr;

}  // namespace

void fail_system(const std::string& what) { throw std::system_error(errno, std::generic_category(), what); }

void on_interrupted_io(void (*check)()) { host_signal_check = check; }

void check_signals() {
  if (const auto check = host_signal_check.load()) check();
}

}  // namespace lingauss
