#include "linalg/outer_products.h"

#include <algorithm>

#include "base/parallel.h"
#include "base/simd.h"
#include "base/stretches.h"

namespace lingauss {
namespace {

/// Copies of some of the chosen vectors. Where they lie far apart, the products take half as long again.
template <int Bytes>
struct GatheredVectors {
  using V = Lanes<double, Bytes>;
  static constexpr Index kLanes = Bytes / 8;
  /// With three vectors for each of a block's rows, there are just enough registers.
  static constexpr int kHeight = Bytes == 64 ? 8 : 4;

  const double* vectors;
  Index width;
  Index count;
  /// The places of as many again, which are fetched meanwhile: a cache line of each while a block is summed.
  const int* coming;
  bool is_first;

  template <int Height, int Count>
  void add_block(Index top, Index first, const double* line, double* square) const {
    V sums[Height][Count];
#pragma GCC unroll 8
    for (int r = 0; r < Height; ++r) {
#pragma GCC unroll 3
      for (int v = 0; v < Count; ++v) sums[r][v] = V{};
    }
    const double* down = vectors + top;
    const double* across = vectors + first;
    for (Index k = 0; k < count; ++k, down += width, across += width) {
      __builtin_prefetch(line + coming[k] * width, 0, 2);
#pragma GCC unroll 8
      for (int r = 0; r < Height; ++r) {
#pragma GCC unroll 3
        for (int v = 0; v < Count; ++v) sums[r][v] += down[r] * reinterpret_cast<const V*>(across)[v];
      }
    }
#pragma GCC unroll 8
    for (int r = 0; r < Height; ++r) {
      auto* row = reinterpret_cast<V*>(square + (top + r) * width + first);
#pragma GCC unroll 3
      for (int v = 0; v < Count; ++v) row[v] = is_first ? sums[r][v] : row[v] + sums[r][v];
    }
  }

  /// `source` holds the vectors that are coming.
  void add_triangle(Index size, const double* source, double* square) const {
    constexpr int kShortHeight = kHeight / 2 + 1;
    Index line = 0;
    for (Index top = 0; top < size; top += kHeight) {
      const Index end = std::min(top + kHeight, size);
      for_each_stretch<Bytes, 3>(tile_count(end, kLanes) * kLanes, [&]<int Count>(Index first) {
        if (end - top > kShortHeight) {
          add_block<kHeight, Count>(top, first, source + line, square);
        } else {
          add_block<kShortHeight, Count>(top, first, source + line, square);
        }
        line = std::min(line + kLineValues, width - kLineValues);
      });
    }
  }
};

/// So many vectors stay in the first-level cache, or at high ranks repay adding each block to the sum.
Index vectors_at_once(Index width) {
  constexpr Index kCachedValues = 3072;
  return std::clamp<Index>(kCachedValues / width, OuterProductSum::kLookAhead / 4,
                           OuterProductSum::kLookAhead);
}

}  // namespace

OuterProductSum::OuterProductSum(const Matrix& vectors, Index size)
    : vectors_(&vectors),
      size_(size),
      gathered_(vectors_at_once(vectors.cols()), vectors.cols()),
      square_(Matrix::Zero(vectors.cols(), vectors.cols())),
      packed_(Vector::Zero(packed_width(size) + 2 * kLineValues)) {}

void OuterProductSum::write(std::span<const int> chosen, const double* values, const double* base,
                            double sign, double* system) {
  with_simd([=, size = size_, vectors = vectors_->data(), width = vectors_->cols(), square = square_.data(),
             packed = packed_.data(), gathered = gathered_.data(), most = gathered_.rows()]<int Bytes>() {
    using V = Lanes<double, Bytes>;
    constexpr Index kLanes = Bytes / 8;
    // With y as one more entry of v, b is one more row of the triangle.
    const Index height = size + (values ? 1 : 0);
    prefetch(system, packed_width(size));
    for (Index done = 0; done == 0 || done < std::ssize(chosen); done += most) {
      const Index count = std::min(most, std::ssize(chosen) - done);
      const int* places = chosen.data() + done;
      for (Index k = 0; k < count; ++k) {
        const double* from = vectors + places[k] * width;
        double* to = gathered + k * width;
        for_each_stretch<Bytes>(width, [&]<int Count>(Index first) {
#pragma GCC unroll 4
          for (int v = 0; v < Count; ++v)
            reinterpret_cast<V*>(to + first)[v] = reinterpret_cast<const V*>(from + first)[v];
        });
        if (values) to[size] = values[done + k];
      }
      const GatheredVectors<Bytes> part{.vectors = gathered,
                                        .width = width,
                                        .count = count,
                                        .coming = values ? places + count : places,
                                        .is_first = done == 0};
      part.add_triangle(height, vectors, square);
    }
    // Each row runs over into the next, which is written after it.
    for (Index a = 0; a < height; ++a) {
      for (Index j = 0; j <= a; j += kLanes)
        store_lanes(packed + triangle(a) + j, *reinterpret_cast<const V*>(square + a * width + j));
    }
    const Index used = triangle(size) + (values ? size : 0);
    for (Index j = used; j < packed_width(size); j += kLanes) store_lanes(packed + j, V{});
    for (Index j = 0; j < packed_width(size); j += kLanes) {
      *reinterpret_cast<V*>(system + j) =
          *reinterpret_cast<const V*>(base + j) + sign * *reinterpret_cast<const V*>(packed + j);
    }
  });
}

}  // namespace lingauss
