#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "lingauss/matrix.h"

namespace lingauss {

struct Progress {
  /// What is being done, such as "EM steps". Empty where the call is only a chance to cancel.
  std::string_view stage;
  Index done = 0;
  /// 0 where the total is not known.
  Index total = 0;
};

/// How a call runs. Its result does not depend on this, beyond rounding.
struct Execution {
  /// 0 uses every core that the process may run on.
  int threads = 0;
  /// Called often, and only on the calling thread. Return false to end the work with `Cancelled`.
  std::function<bool(const Progress&)> on_progress = nullptr;
};

enum class SimdLevel : std::uint8_t { portable, avx2, avx512 };

/// The level in use: the processor's best, unless it has been limited.
SimdLevel simd_level();

/// Caps the level for the whole process, so that tests can reach each kernel. Returns the level now in use.
/// No other call may be running meanwhile.
SimdLevel limit_simd_level(SimdLevel highest);

}  // namespace lingauss
