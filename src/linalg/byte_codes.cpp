#include "linalg/byte_codes.h"

#include <algorithm>

#include "base/simd.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace lingauss {
namespace {

/// The vectors in a line of a panel. With `kBandRows`, the sums take three quarters of the registers.
constexpr Index panel_vectors(Index bytes) { return bytes / 16; }

/// Adds p.q over the `words` of one segment to `products`, for each row of a band and each of a panel.
using SegmentKernel = void(const std::int32_t* band, const std::int32_t* panel, Index words,
                           const std::int32_t* starts, void* products);

#ifdef __x86_64__

// The multiply-adds are written out because GCC, given their intrinsics, computes all the products of a step
// first and runs out of registers, which halves the speed.

struct Avx2Bytes {
  using Sums = __m256i;
  [[gnu::target("avx2")]] static void start(Sums& sums, std::int32_t word) { sums = _mm256_set1_epi32(word); }
  [[gnu::target("avx2")]] static void add_products(Sums& sums, const Sums& right, std::int32_t left) {
    Sums pairs;
    asm("vpmaddubsw %3, %2, %1; vpaddw %1, %0, %0"
        : "+x"(sums), "=&x"(pairs)
        : "x"(right), "x"(_mm256_set1_epi32(left)));
  }
  [[gnu::target("avx2")]] static void finish(const Sums& sums, Sums& total) {
    total = _mm256_add_epi32(total, _mm256_madd_epi16(sums, _mm256_set1_epi16(1)));
  }
};

struct Avx512Bytes {
  using Sums = __m512i;
  [[gnu::target("avx512bw")]] static void start(Sums& sums, std::int32_t word) {
    sums = _mm512_set1_epi32(word);
  }
  [[gnu::target("avx512bw")]] static void add_products(Sums& sums, const Sums& right, std::int32_t left) {
    Sums pairs;
    asm("vpmaddubsw %3, %2, %1; vpaddw %1, %0, %0"
        : "+v"(sums), "=&v"(pairs)
        : "v"(right), "v"(_mm512_set1_epi32(left)));
  }
  [[gnu::target("avx512bw")]] static void finish(const Sums& sums, Sums& total) {
    total = _mm512_add_epi32(total, _mm512_madd_epi16(sums, _mm512_set1_epi16(1)));
  }
};

struct VnniBytes : Avx512Bytes {
  [[gnu::target("avx512bw,avx512vnni")]] static void add_products(Sums& sums, const Sums& right,
                                                                  std::int32_t left) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(right), "v"(_mm512_set1_epi32(left)));
  }
  [[gnu::target("avx512bw")]] static void finish(const Sums& sums, Sums& total) {
    total = _mm512_add_epi32(total, sums);
  }
};

template <class Instructions>
[[gnu::always_inline]] inline void multiply_segment(const std::int32_t* band, const std::int32_t* panel,
                                                    Index words, const std::int32_t* starts, void* products) {
  using Sums = typename Instructions::Sums;
  constexpr Index kVectors = panel_vectors(sizeof(Sums));
  constexpr Index kSums = kBandRows * kVectors;
  const auto* lines = reinterpret_cast<const Sums*>(panel);
  Sums sums[kSums];
#pragma GCC unroll 24
  for (Index n = 0; n < kSums; ++n) Instructions::start(sums[n], starts[n / kVectors]);
  Index word = 0;
  do {
#pragma GCC unroll 24
    for (Index n = 0; n < kSums; ++n)
      Instructions::add_products(sums[n], lines[word * kVectors + n % kVectors],
                                 band[word * kBandRows + n / kVectors]);
  } while (++word < words);
#pragma GCC unroll 24
  for (Index n = 0; n < kSums; ++n) Instructions::finish(sums[n], static_cast<Sums*>(products)[n]);
}

template <class... Arguments>
[[gnu::target("avx2"), gnu::flatten]] void multiply_with_avx2(Arguments... arguments) {
  multiply_segment<Avx2Bytes>(arguments...);
}

template <class... Arguments>
[[gnu::target("avx512bw"), gnu::flatten]] void multiply_with_avx512(Arguments... arguments) {
  multiply_segment<Avx512Bytes>(arguments...);
}

template <class... Arguments>
[[gnu::target("avx512bw,avx512vnni"), gnu::flatten]] void multiply_with_vnni(Arguments... arguments) {
  multiply_segment<VnniBytes>(arguments...);
}

bool uses_vnni() { return simd_level() == SimdLevel::avx512 && __builtin_cpu_supports("avx512vnni"); }

SegmentKernel* segment_kernel() {
  if (uses_vnni()) return multiply_with_vnni;
  if (simd_level() == SimdLevel::avx512) return multiply_with_avx512;
  if (simd_level() == SimdLevel::avx2) return multiply_with_avx2;
  return nullptr;
}

#else

bool uses_vnni() { return false; }
SegmentKernel* segment_kernel() { return nullptr; }

#endif

}  // namespace

Index panel_rows() {
  if (!segment_kernel()) return 0;
  return with_simd([]<int Bytes>() { return panel_vectors(Bytes) * Bytes / Index{sizeof(std::int32_t)}; });
}

std::int32_t start_of_sum(int low, int high) {
  if (uses_vnni()) return -kLargestCode * (low + high);
  const auto half = [](int sum) -> std::uint32_t { return static_cast<std::uint16_t>(-kLargestCode * sum); };
  return static_cast<std::int32_t>(half(low) | half(high) << 16);
}

void screen_panel(const LeftCodes& left, const RightCodes& right, std::vector<RowPair>& survivors) {
  with_simd([&, multiply = segment_kernel()]<int Bytes>() {
    using Integers = Lanes<std::int32_t, Bytes>;
    using Floats = Lanes<float, Bytes>;
    constexpr Index kLanes = Bytes / sizeof(float);
    constexpr Index kVectors = panel_vectors(Bytes);
    const std::int32_t* starts = left.starts.data();
    for (Index band = 0; band < left.rows; band += kBandRows) {
      alignas(Bytes) Integers products[kBandRows][kVectors];
#pragma GCC unroll 24
      for (Index n = 0; n < kBandRows * kVectors; ++n) products[n / kVectors][n % kVectors] = Integers{};
      for (Index word = 0; word < left.words; word += kSegmentWords, starts += kBandRows) {
        multiply(&left.codes[band * left.words + word * kBandRows], &right.codes[word * kVectors * kLanes],
                 std::min(kSegmentWords, left.words - word), starts, products);
      }

      // By how much each upper bound passes its floor. Nearly always, all their sign bits are set.
      Floats excess[kBandRows][kVectors];
      Integers signs = Integers{} - 1;
#pragma GCC unroll 4
      for (Index v = 0; v < kVectors; ++v) {
        Floats scale, slack, term;
        load_lanes(scale, &right.scales[v * kLanes]);
        load_lanes(slack, &right.slacks[v * kLanes]);
        load_lanes(term, &right.terms[v * kLanes]);
#pragma GCC unroll 6
        for (Index i = 0; i < kBandRows; ++i) {
          const Floats bound = scale * __builtin_convertvector(products[i][v], Floats) + slack;
          excess[i][v] = left.scales[band + i] * bound + (term - left.floors[band + i]);
          signs &= reinterpret_cast<Integers>(excess[i][v]);
        }
      }
      signs >>= 31;
      if (sum_lanes<std::int32_t, Bytes>(signs) == -kLanes) continue;
      for (Index i = 0; i < std::min(kBandRows, left.rows - band); ++i) {
        Integers below = Integers{} - 1;
        for (const Floats& some : excess[i]) below &= reinterpret_cast<Integers>(some) >> 31;
        if (sum_lanes<std::int32_t, Bytes>(below) == -kLanes) continue;
        for (Index j = 0; j < right.rows; ++j) {
          if (excess[i][j / kLanes][j % kLanes] >= 0)
            survivors.push_back({static_cast<int>(band + i), static_cast<int>(right.first_row + j)});
        }
      }
    }
  });
}

}  // namespace lingauss
