#pragma once

#include <cstdint>

#include "lingauss/matrix.h"

namespace lingauss {

/// SplitMix64's finaliser.
constexpr std::uint64_t scramble(std::uint64_t bits) {
  bits = (bits ^ bits >> 30U) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ bits >> 27U) * 0x94d049bb133111ebU;
  return bits ^ bits >> 31U;
}

/// SplitMix64. Starting it costs nothing, so each row can have its own stream.
class RowBits {
 public:
  using result_type = std::uint64_t;

  RowBits(std::uint64_t seed, Index row) : state_(seed) {
    state_ = (*this)() + static_cast<std::uint64_t>(row);
    state_ = (*this)();
  }

  static constexpr result_type min() { return 0; }
  static constexpr result_type max() { return UINT64_MAX; }

  result_type operator()() { return scramble(state_ += 0x9e3779b97f4a7c15U); }

 private:
  std::uint64_t state_;
};

}  // namespace lingauss
