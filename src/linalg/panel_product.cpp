#include "linalg/panel_product.h"

#include "base/simd.h"

namespace lingauss {
namespace {

constexpr Index kPanelVectors = 3;

/// The part of a result that fits in the registers. Only a last panel has fewer than `kPanelVectors`.
template <class T, int Bytes, Index Vectors = kPanelVectors>
struct ResultBlock {
  using V = Lanes<T, Bytes>;
  static constexpr Index kLanes = Bytes / sizeof(T);
  static constexpr Index kWidth = Vectors * kLanes;
  static constexpr Index kHeight = Bytes / 8;

  /// The left factor's `rows` are read where they lie, a value at a time.
  [[gnu::always_inline]] static void fill(const T* const* rows, const T* terms, const T* panel, Index depth,
                                          T* out, Index stride) {
    const auto* lines = reinterpret_cast<const V*>(panel);
    V totals[kHeight][Vectors] = {};
    const auto step = [&](Index k) {
#pragma GCC unroll 8
      for (Index i = 0; i < kHeight; ++i) {
#pragma GCC unroll 3
        for (Index c = 0; c < Vectors; ++c) totals[i][c] += rows[i][k] * lines[(k + 1) * Vectors + c];
      }
    };
    const Index first_steps = std::min(kHeight, depth);
    Index k = 0;
#pragma GCC unroll 1
    for (; k < first_steps; ++k) {
      prefetch(out + k * stride, kWidth);
      step(k);
    }
    for (; k < depth; ++k) step(k);
#pragma GCC unroll 8
    for (Index i = 0; i < kHeight; ++i) {
#pragma GCC unroll 3
      for (Index c = 0; c < Vectors; ++c) {
        const V sum = totals[i][c] + (lines[c] + terms[i]);
        store_lanes(out + i * stride + c * kLanes, sum);
      }
    }
  }

  /// The same for the first `height` rows and `width` columns.
  [[gnu::always_inline]] static void fill(const T* const* rows, const T* terms, const T* panel, Index depth,
                                          T* out, Index stride, Index height, Index width) {
    if constexpr (Vectors > 1) {
      using Narrower = ResultBlock<T, Bytes, Vectors - 1>;
      if (width <= Narrower::kWidth)
        return Narrower::fill(rows, terms, panel, depth, out, stride, height, width);
    }
    T edge[kHeight * kWidth];
    const bool is_whole = height == kHeight && width == kWidth;
    fill(rows, terms, panel, depth, is_whole ? out : edge, is_whole ? stride : kWidth);
    for (Index i = 0; i < height && !is_whole; ++i) std::copy_n(edge + i * kWidth, width, out + i * stride);
  }
};

}  // namespace

Index most_panel_columns(Index row_bytes) {
  constexpr Index kCacheBytes = Index{512} << 10;  // The second-level cache of AMD's Zen 2 and 3.
  constexpr Index kMostColumns = 1024;             // More would push the tile of results out of the caches.
  constexpr Index kLeastColumns = 192;             // Fewer would not repay fetching each left row.
  const Index columns = std::min(kMostColumns, kCacheBytes / std::max<Index>(row_bytes, 1));
  return columns >= kLeastColumns && simd_level() != SimdLevel::portable ? columns : 0;
}

template <class T>
void PanelProduct<T>::pack(Operand<T> right, const T* column_terms) {
  with_simd([&]<int Bytes>() {
    using Block = ResultBlock<T, Bytes>;
    const Index padded = tile_count(right.rows, Block::kLanes) * Block::kLanes;
    const Index row_step = right.by_columns ? 1 : right.stride;
    const Index step = right.by_columns ? right.stride : 1;
    if (panels_.size() < padded * (right.cols + 1)) panels_.resize(padded * (right.cols + 1));
    for (Index first = 0; first < padded; first += Block::kWidth) {
      const Index width = std::min(Block::kWidth, padded - first);
      T* const panel = &panels_[first * (right.cols + 1)];
      for (Index j = 0; j < width; ++j) {
        // The last row stands in for absent ones.
        const Index row = std::min(first + j, right.rows - 1);
        panel[j] = column_terms ? column_terms[row] : 0;
        for (Index k = 0; k < right.cols; ++k)
          panel[(k + 1) * width + j] = right.data[row * row_step + k * step];
      }
    }
  });
}

template <class T>
void PanelProduct<T>::multiply(Operand<T> left, const T* row_terms, View<T> out,
                               const std::function<void(View<T>)>& visit) const {
  // The other half of the cache is for the left factor and the results.
  constexpr Index kWidestPanel = ResultBlock<T, 64>::kWidth;
  const Index part =
      kWidestPanel * std::max<Index>(1, most_panel_columns(Index{sizeof(T)} * left.cols) / 2 / kWidestPanel);
  for (Index begin = 0; begin < out.cols(); begin += part) {
    const Index end = std::min(begin + part, out.cols());
    with_simd([&]<int Bytes>() {
      using Block = ResultBlock<T, Bytes>;
      for (Index first = 0; first < out.rows(); first += Block::kHeight) {
        const Index height = std::min(Block::kHeight, out.rows() - first);
        const T* rows[Block::kHeight];
        T terms[Block::kHeight];
        for (Index i = 0; i < Block::kHeight; ++i) {
          const Index row = first + std::min(i, height - 1);
          rows[i] = left.data + row * left.stride;
          terms[i] = row_terms ? row_terms[row] : 0;
        }
        for (Index j = begin; j < end; j += Block::kWidth) {
          Block::fill(rows, terms, &panels_[j * (left.cols + 1)], left.cols, &out(first, j),
                      out.outerStride(), height, std::min(Block::kWidth, end - j));
        }
      }
    });
    if (visit) visit(out.middleCols(begin, end - begin));
  }
}

template <class T>
void PanelProduct<T>::add_products(std::span<Entry> entries, Index depth) {
  with_simd([=]<int Bytes>() {
    // Each sum has a lane, and runs in order with the operations of a `ResultBlock`. Several vectors at once
    // hide the latency of their steps.
    using V = Lanes<T, 16>;
    constexpr Index kLanes = sizeof(V) / sizeof(T);
    constexpr Index kAtOnce = 2 * kLanes;
    const Index count = std::ssize(entries);
    for (Index first = 0; first < count; first += kAtOnce) {
      Entry group[kAtOnce];
      for (Index i = 0; i < kAtOnce; ++i) group[i] = entries[std::min(first + i, count - 1)];
      V totals[2] = {};
      for (Index k = 0; k < depth; ++k) {
#pragma GCC unroll 2
        for (Index v = 0; v < 2; ++v) {
          V left{}, right{};
#pragma GCC unroll 4
          for (Index lane = 0; lane < kLanes; ++lane) {
            left[lane] = group[v * kLanes + lane].left[k];
            right[lane] = group[v * kLanes + lane].right[k];
          }
          totals[v] += left * right;
        }
      }
      for (Index i = 0; i < std::min(kAtOnce, count - first); ++i)
        entries[first + i].value += totals[i / kLanes][i % kLanes];
    }
  });
}

template class PanelProduct<float>;
template class PanelProduct<double>;

}  // namespace lingauss
