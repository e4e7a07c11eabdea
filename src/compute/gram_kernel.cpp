#include "compute/gram_kernel.h"

#include "compute/simd.h"

namespace lingauss {
namespace {

/// Rows at a time: three panels of them stay in the first-level cache.
constexpr Index kPanelRows = 128;

/// The columns of some rows, in panels that are one vector wide and padded with zeros.
template <int Bytes>
struct GramPanels {
  using V = Lanes<double, Bytes>;
  static constexpr Index kLanes = Bytes / 8;
  /// Odd, so that the panels start in different sets of the cache.
  static constexpr Index kStride = kPanelRows + 1;

  V* panels;
  Index columns;
  Index rows = 0;

  void pack(Operand<double> a) {
    rows = a.rows;
    const Index whole = columns / kLanes;
    for (Index k = 0; k < rows; ++k) {
      const double* row = a.data + k * a.stride;
      for (Index p = 0; p < whole; ++p) load_lanes(panels[p * kStride + k], row + p * kLanes);
      if (whole * kLanes == columns) continue;
      V last = {};
      for (Index j = whole * kLanes; j < columns; ++j) last[j % kLanes] = row[j];
      panels[whole * kStride + k] = last;
    }
  }

  /// Adds the block of the sum at the rows of panel `down` and the columns of `Count` panels from `across`.
  template <int Count>
  void add_block(Index down, Index across, double weight, double* sum, Index sum_stride) const {
    V totals[kLanes][Count] = {};
    const auto* factors = reinterpret_cast<const double*>(panels + down * kStride);
    const V* values = panels + across * kStride;
    for (Index k = 0; k < rows; ++k) {
#pragma GCC unroll 8
      for (Index i = 0; i < kLanes; ++i) {
#pragma GCC unroll 3
        for (Index c = 0; c < Count; ++c) totals[i][c] += factors[k * kLanes + i] * values[c * kStride + k];
      }
    }
    const Index height = std::min(kLanes, columns - down * kLanes);
#pragma GCC unroll 8
    for (Index i = 0; i < kLanes; ++i) {
      if (i >= height) break;
      double* row = sum + (down * kLanes + i) * sum_stride + across * kLanes;
#pragma GCC unroll 3
      for (Index c = 0; c < Count; ++c, row += kLanes) {
        V part = weight * totals[i][c];
        if (height < kLanes && across + c == down) {
          for (Index j = 0; j <= i; ++j) row[j] += part[j];
          continue;
        }
        V before;
        load_lanes(before, row);
        store_lanes(row, part += before);
      }
    }
  }

  void add_to(double weight, double* sum, Index sum_stride) const {
    const Index count = tile_count(columns, kLanes);
    for (Index across = 0; across < count; across += 3) {
      add_block<1>(across, across, weight, sum, sum_stride);
      if (across + 1 < count) add_block<2>(across + 1, across, weight, sum, sum_stride);
      for (Index down = across + 2; down < count; ++down) add_block<3>(down, across, weight, sum, sum_stride);
    }
  }
};

}  // namespace

bool suits_gram_panels(Operand<double> a) {
  constexpr Index kMostColumns = 1024;  // The panels stay in the second-level cache.
  return !a.by_columns && a.rows >= 32 && a.cols >= 32 && a.cols <= kMostColumns &&
         simd_level() != SimdLevel::portable;
}

void add_gram_by_panels(Operand<double> a, double weight, double* sum, Index sum_stride) {
  Vector storage((a.cols + 8) * (kPanelRows + 1));
  const Index step = tile_count(a.rows, tile_count(a.rows, kPanelRows));
  with_simd([&]<int Bytes>() {
    GramPanels<Bytes> panels{reinterpret_cast<Lanes<double, Bytes>*>(storage.data()), a.cols};
    for (Index first = 0; first < a.rows; first += step) {
      panels.pack(a.middle_rows(first, std::min(step, a.rows - first)));
      panels.add_to(weight, sum, sum_stride);
    }
  });
}

}  // namespace lingauss
