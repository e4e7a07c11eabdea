#include "math/sorted_columns.h"

#include <algorithm>
#include <bit>

#include "base/simd.h"

namespace lingauss {
namespace {

/// Calls `order(i, j)` on the pairs of Batcher's merge exchange, which sorts any number of items.
void merge_exchange(Index size, const auto& order) {
  const auto half = static_cast<Index>(std::bit_ceil(static_cast<std::size_t>(size)) / 2);
  for (Index run = half; run > 0; run /= 2) {
    // Each pass takes the items that have, or lack, the bit `run`.
    const auto pass = [&](Index first, Index distance) {
      for (Index i = first; i + distance < size; i = (((i | run) + 1) & ~run) | first) order(i, i + distance);
    };
    pass(0, run);
    for (Index span = half; span > run; span /= 2) pass(run, span - run);
  }
}

}  // namespace

template <class T>
void sort_columns(MatrixOf<T>& values) {
  with_simd([&]<int Bytes>() {
    using V = Lanes<T, Bytes>;
    constexpr Index kLanes = Bytes / sizeof(T);
    using Strip = Eigen::Matrix<T, Eigen::Dynamic, kLanes, Eigen::RowMajor>;
    Strip strip = Strip::Zero(values.rows(), kLanes);
    for (Index first = 0; first < values.cols(); first += kLanes) {
      const Index count = std::min(kLanes, values.cols() - first);
      strip.leftCols(count) = values.middleCols(first, count);
      merge_exchange(values.rows(), [cells = strip.data()](Index i, Index j) {
        V a;
        V b;
        load_lanes(a, cells + i * kLanes);
        load_lanes(b, cells + j * kLanes);
        const V low = b < a ? b : a;
        const V high = a > b ? a : b;
        store_lanes(cells + i * kLanes, low);
        store_lanes(cells + j * kLanes, high);
      });
      values.middleCols(first, count) = strip.leftCols(count);
    }
  });
}

template void sort_columns(MatrixOf<float>&);
template void sort_columns(MatrixOf<double>&);

}  // namespace lingauss
