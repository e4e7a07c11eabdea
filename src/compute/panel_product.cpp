#include "compute/panel_product.h"

#include "compute/simd.h"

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
  static void fill(const T* left, const T* panel, Index depth, T* out, Index stride) {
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
  const Index columns = (Index{512} << 10) / std::max<Index>(row_bytes, 512);
  return columns >= 192 && simd_level() != SimdLevel::portable ? columns : 0;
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

template class PanelProduct<float>;
template class PanelProduct<double>;

}  // namespace lingauss
