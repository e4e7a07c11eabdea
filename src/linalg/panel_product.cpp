#include "linalg/panel_product.h"

#include "base/simd.h"

namespace lingauss {
namespace {

constexpr Index kPanelVectors = 3;

/// The part of a result that fits in the registers.
template <class T, int Bytes>
struct ResultBlock {
  using V = Lanes<T, Bytes>;
  static constexpr Index kLanes = Bytes / sizeof(T);
  static constexpr Index kWidth = kPanelVectors * kLanes;
  static constexpr Index kHeight = Bytes / 8;

  /// `left` holds `kHeight` values for each line of `panel`, the rows' terms first.
  [[gnu::always_inline]] static void fill(const T* left, const T* panel, Index depth, T* out, Index stride) {
    const auto* lines = reinterpret_cast<const V*>(panel);
    V totals[kHeight][kPanelVectors] = {};
    for (Index k = 1; k <= depth; ++k) {
      if (k <= kHeight) prefetch(out + (k - 1) * stride, kWidth);
#pragma GCC unroll 8
      for (Index i = 0; i < kHeight; ++i) {
#pragma GCC unroll 3
        for (Index c = 0; c < kPanelVectors; ++c)
          totals[i][c] += left[k * kHeight + i] * lines[k * kPanelVectors + c];
      }
    }
#pragma GCC unroll 8
    for (Index i = 0; i < kHeight; ++i) {
#pragma GCC unroll 3
      for (Index c = 0; c < kPanelVectors; ++c) {
        const V sum = totals[i][c] + (lines[c] + left[i]);
        store_lanes(out + i * stride + c * kLanes, sum);
      }
    }
  }
};

/// Writes `Width` rows from `first` on side by side, under their terms. The last row stands in for absent
/// ones.
template <Index Width, class T>
void interleave(Operand<T> rows, const T* terms, Index first, T* to) {
  for (Index i = 0; i < Width; ++i) {
    const Index row = std::min(first + i, rows.rows - 1);
    to[i] = terms[row];
    for (Index k = 0; k < rows.cols; ++k) to[(k + 1) * Width + i] = rows.data[row * rows.stride + k];
  }
}

}  // namespace

Index most_panel_columns(Index row_bytes) {
  constexpr Index kCacheBytes = Index{512} << 10;  // The second-level cache of AMD's Zen 2 and 3.
  constexpr Index kMostColumns = 1024;             // More would push the tile of results out of the caches.
  constexpr Index kLeastColumns = 192;             // Fewer would not repay interleaving each left row.
  const Index columns = std::min(kMostColumns, kCacheBytes / std::max<Index>(row_bytes, 1));
  return columns >= kLeastColumns && simd_level() != SimdLevel::portable ? columns : 0;
}

template <class T>
void PanelProduct<T>::pack(Operand<T> right, const T* column_terms) {
  with_simd([&]<int Bytes>() {
    constexpr Index kWidth = ResultBlock<T, Bytes>::kWidth;
    panels_.resize(tile_count(right.rows, kWidth) * kWidth * (right.cols + 1));
    for (Index j = 0; j < right.rows; j += kWidth)
      interleave<kWidth>(right, column_terms, j, &panels_[j * (right.cols + 1)]);
  });
}

template <class T>
void PanelProduct<T>::multiply(Operand<T> left, const T* row_terms, View<T> out) const {
  with_simd([&]<int Bytes>() {
    using Block = ResultBlock<T, Bytes>;
    Eigen::Vector<T, Eigen::Dynamic> band(Block::kHeight * (left.cols + 1));
    Eigen::Matrix<T, Block::kHeight, Block::kWidth, Eigen::RowMajor> edge;
    for (Index i = 0; i < out.rows(); i += Block::kHeight) {
      interleave<Block::kHeight>(left, row_terms, i, band.data());
      const Index height = std::min(Block::kHeight, out.rows() - i);
      for (Index j = 0; j < out.cols(); j += Block::kWidth) {
        const Index width = std::min(Block::kWidth, out.cols() - j);
        const bool whole = height * width == edge.size();
        Block::fill(band.data(), &panels_[j * (left.cols + 1)], left.cols, whole ? &out(i, j) : edge.data(),
                    whole ? out.outerStride() : Block::kWidth);
        if (!whole) out.block(i, j, height, width) = edge.topLeftCorner(height, width);
      }
    }
  });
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
