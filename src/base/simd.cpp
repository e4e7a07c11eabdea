#include <algorithm>
#include <atomic>

#include "lingauss/execution.h"

namespace lingauss {
namespace {

SimdLevel best_simd_level() {
#ifdef __x86_64__
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return SimdLevel::portable;
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
  return avx512 ? SimdLevel::avx512 : SimdLevel::avx2;
#else
  return SimdLevel::portable;
#endif
}

std::atomic<SimdLevel>& level_in_use() {
  static std::atomic<SimdLevel> level = best_simd_level();
  return level;
}

}  // namespace

SimdLevel simd_level() { return level_in_use().load(std::memory_order_relaxed); }

SimdLevel limit_simd_level(SimdLevel highest) {
  return level_in_use() = std::min(highest, best_simd_level());
}

}  // namespace lingauss
