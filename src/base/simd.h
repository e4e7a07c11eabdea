#pragma once

#include <cstring>

#include "lingauss/execution.h"

// A kernel is a lambda `[=]<int Bytes>() { ... }` given to `with_simd`. It is compiled once for each level,
// with all that it calls inlined, so both `Lanes` and plain loops get that level's instructions.

namespace lingauss {

template <class T, int Bytes>
struct LanesOf {
  using type [[gnu::vector_size(Bytes)]] = T;
};

template <class T, int Bytes>
using Lanes = typename LanesOf<T, Bytes>::type;

// Lanes travel by reference, because their calling convention differs between levels.
template <class V, class T>
[[gnu::always_inline]] inline void load_lanes(V& lanes, const T* from) {
  std::memcpy(&lanes, from, sizeof(V));
}

template <class V, class T>
[[gnu::always_inline]] inline void store_lanes(T* to, const V& lanes) {
  std::memcpy(to, &lanes, sizeof(V));
}

template <class T, int Bytes>
[[gnu::always_inline]] inline T sum_lanes(const Lanes<T, Bytes>& lanes) {
  if constexpr (Bytes == 2 * sizeof(T)) {
    return lanes[0] + lanes[1];
  } else {
    Lanes<T, Bytes / 2> halves[2];
    std::memcpy(halves, &lanes, Bytes);
    const Lanes<T, Bytes / 2> sum = halves[0] + halves[1];
    return sum_lanes<T, Bytes / 2>(sum);
  }
}

/// Asks for values that will soon be read.
template <class T>
[[gnu::always_inline]] inline void prefetch(const T* values, std::ptrdiff_t count) {
  constexpr std::ptrdiff_t kInLine = 64 / sizeof(T);
  for (std::ptrdiff_t j = 0; j < count; j += kInLine) __builtin_prefetch(values + j);
  if (count > 0) __builtin_prefetch(values + count - 1);
  asm volatile("");  // Without it, GCC deletes a function that only prefetches.
}

#ifdef __x86_64__
template <class Kernel>
[[gnu::target("avx512f,avx512dq,avx512bw,avx512vl,avx2,fma"), gnu::flatten]] auto run_avx512(Kernel kernel) {
  return kernel.template operator()<64>();
}

template <class Kernel>
[[gnu::target("avx2,fma"), gnu::flatten]] auto run_avx2(Kernel kernel) {
  return kernel.template operator()<32>();
}
#endif

template <class Kernel>
auto with_simd(Kernel kernel) {
#ifdef __x86_64__
  const SimdLevel level = simd_level();
  if (level == SimdLevel::avx512) return run_avx512(kernel);
  if (level == SimdLevel::avx2) return run_avx2(kernel);
#endif
  return kernel.template operator()<16>();
}

}  // namespace lingauss
