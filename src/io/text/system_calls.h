#pragma once

#include <cerrno>
#include <string>

namespace lingauss {

/// Throws `errno` as a `std::system_error`.
[[noreturn]] void fail_system(const std::string& what);

/// Lets the host handle the signals that have come. It throws if one of them ends the work.
void check_signals();

/// The result of a system call, which is made again for as long as signals interrupt it.
template <class Call>
auto uninterrupted(const Call& call) {
  for (;; check_signals()) {
    const auto result = call();
    if (result >= 0 || errno != EINTR) return result;
  }
}

}  // namespace lingauss
