#pragma once

#include <algorithm>

#include "base/checks.h"

namespace lingauss {

/// Asks for huge pages under a large array, where small ones would cost a fault and a TLB miss for every few
/// rows.
void prefer_huge_pages(void* data, std::size_t bytes);

/// Makes room for a row for each of `sets` sets, and doubles so that a stream of blocks is seldom moved.
template <class T>
void reserve_rows(MatrixOf<T>& matrix, Index sets) {
  if (sets <= matrix.rows()) return;
  constexpr double kBytesNeverRefused = 1e6;  // Spares a single pair the making of a message.
  if (const double bytes = static_cast<double>(sets) * matrix.cols() * sizeof(T);
      bytes > kBytesNeverRefused) {
    require_memory(bytes, text("holding ", sets, " sets"),
                   "Score them in parts, or give embed's vectors to a vector index");
  }
  matrix.conservativeResize(std::max(sets, 2 * matrix.rows()), Eigen::NoChange);
  prefer_huge_pages(matrix.data(), matrix.size() * sizeof(T));
}

}  // namespace lingauss
