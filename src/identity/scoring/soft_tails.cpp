#include "identity/scoring/soft_tails.h"

#include <bit>
#include <numbers>

#include "base/simd.h"

// Nearly every non-target lies in a tail, and the C library's logarithm would cost more than the score did.

namespace lingauss {
namespace {

template <class T, int Bytes>
struct TailKernel {
  using Word = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  using V = Lanes<T, Bytes>;
  using Words = Lanes<Word, Bytes>;

  /// For y = 2^e m, with m within a factor of sqrt(2) of 1, log y = e log 2 + 2 atanh((m - 1) / (m + 1)).
  [[gnu::always_inline]] static void take_logarithm(V& y) {
    constexpr int kFractionBits = std::numeric_limits<T>::digits - 1;
    constexpr Word kRootHalf = std::bit_cast<Word>(std::numbers::sqrt2_v<T> / 2);
    // A small integer in the last bits of this number adds to its value.
    constexpr auto kUnitSteps = static_cast<T>(Word{1} << kFractionBits);
    // The series falls by a factor of 34 or more with each term.
    constexpr int kTerms = sizeof(T) == 4 ? 4 : 10;
    const Words exponent = (reinterpret_cast<Words>(y) - kRootHalf) >> kFractionBits;
    const auto m = reinterpret_cast<V>(reinterpret_cast<Words>(y) - (exponent << kFractionBits));
    const V e = reinterpret_cast<V>(exponent | std::bit_cast<Word>(kUnitSteps)) - kUnitSteps;
    const V s = (m - 1) / (m + 1);
    const V square = s * s;
    V series = V{} + T{2} / (2 * kTerms - 1);
#pragma GCC unroll 10
    for (int k = kTerms - 2; k >= 0; --k) series = series * square + T{2} / static_cast<T>(2 * k + 1);
    y = e * std::numbers::ln2_v<T> + s * series;
  }

  [[gnu::always_inline]] static void soften(V& scores, const V& low, const V& high) {
    constexpr Word kSign = std::bit_cast<Word>(T{-0.0});
    V within = scores < low ? low : scores;
    within = within > high ? high : within;
    const auto excess = reinterpret_cast<Words>(scores - within);
    V step = reinterpret_cast<V>(excess & ~kSign) + 1;
    take_logarithm(step);
    scores = within + reinterpret_cast<V>(reinterpret_cast<Words>(step) | (excess & kSign));
  }
};

}  // namespace

template <class T>
void soften_scores(View<T> scores, const Bounds& tails) {
  with_simd([&]<int Bytes>() {
    using Kernel = TailKernel<T, Bytes>;
    using V = Kernel::V;
    constexpr Index kLanes = Bytes / sizeof(T);
    const V low = V{} + static_cast<T>(tails.low);
    const V high = V{} + static_cast<T>(tails.high);
    const Index columns = scores.cols();
    for (Index i = 0; i < scores.rows(); ++i) {
      T* const row = scores.data() + i * scores.outerStride();
      Index j = 0;
      for (V lanes; j + kLanes <= columns; j += kLanes) {
        load_lanes(lanes, row + j);
        Kernel::soften(lanes, low, high);
        store_lanes(row + j, lanes);
      }
      if (j == columns) continue;
      V rest{};
      std::memcpy(&rest, row + j, (columns - j) * sizeof(T));
      Kernel::soften(rest, low, high);
      std::memcpy(row + j, &rest, (columns - j) * sizeof(T));
    }
  });
}

template void soften_scores<float>(View<float>, const Bounds&);
template void soften_scores<double>(View<double>, const Bounds&);

}  // namespace lingauss
