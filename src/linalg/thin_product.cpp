#include "linalg/thin_product.h"

#include "base/simd.h"
#include "base/stretches.h"
#include "linalg/packed.h"
#include "linalg/products.h"

namespace lingauss {
namespace {

/// These rows of large x thin, whose width is whole cache lines.
void multiply_by_thin(const Matrix& large, const Matrix& thin, Index first_row, Index end, Matrix& product) {
  with_simd([&]<int Bytes>() {
    using V = Lanes<double, Bytes>;
    constexpr Index kHeight = Bytes == 64 ? 8 : 4;
    const Index width = thin.cols();
    const Index depth = thin.rows();
    for (Index top = first_row; top < end; top += kHeight) {
      // A last block repeats its last row.
      const double* rows[kHeight];
      for (Index r = 0; r < kHeight; ++r) rows[r] = large.row(std::min(top + r, end - 1)).data();
      for_each_stretch<Bytes, 3>(width, [&]<int Count>(Index first) {
        V sums[kHeight][Count] = {};
        const double* factors = thin.data() + first;
        for (Index k = 0; k < depth; ++k, factors += width) {
#pragma GCC unroll 8
          for (Index r = 0; r < kHeight; ++r) {
#pragma GCC unroll 3
            for (int v = 0; v < Count; ++v) sums[r][v] += rows[r][k] * reinterpret_cast<const V*>(factors)[v];
          }
        }
#pragma GCC unroll 8
        for (Index r = 0; r < kHeight; ++r) {
#pragma GCC unroll 3
          for (int v = 0; v < Count; ++v)
            reinterpret_cast<V*>(&product(std::min(top + r, end - 1), first))[v] = sums[r][v];
        }
      });
    }
  });
}

}  // namespace

Matrix multiply_symmetric(const Matrix& rows, const Matrix& symmetric, const Execution& execution) {
  constexpr Index kMostRows = 48;
  constexpr Index kLeastSize = 256;  // A smaller matrix is packed within the second-level cache.
  constexpr Index kTaskRows = 64;
  constexpr Index kLeastWork = 4'000'000;  // Multiply-adds that repay a thread's start.
  const Index size = symmetric.rows();
  if (rows.rows() > kMostRows || size < kLeastSize || simd_level() == SimdLevel::portable)
    return multiply(rows, symmetric, execution);
  Matrix thin = Matrix::Zero(size, whole_lines(rows.rows()));
  thin.leftCols(rows.rows()) = rows.transpose();
  Matrix product(size, thin.cols());
  const int workers = worker_count(execution, size * thin.size() / kLeastWork);
  // It is too brief to be worth asking about cancelling more than once.
  poll(execution);
  for_each_tile({.threads = workers}, size, kTaskRows, [&](Index first, Index count, int) {
    multiply_by_thin(symmetric, thin, first, first + count, product);
  });
  return product.leftCols(rows.rows()).transpose();
}

}  // namespace lingauss
