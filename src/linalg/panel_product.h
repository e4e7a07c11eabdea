#pragma once

#include <functional>
#include <span>

#include "linalg/products.h"

namespace lingauss {

/// How many rows of `row_bytes` of a right factor stay in the second-level cache.
/// 0 where BLAS does better.
Index most_panel_columns(Index row_bytes);

/// With fewer rows on either side, packing the panels takes longer than they save.
inline constexpr Index kLeastPanelSide = 96;

/// Products with one right factor, each plus a term for every row and column. BLAS would pack the factor
/// again for each, and go over the result twice.
template <class T>
class PanelProduct {
 public:
  /// The factor is the transpose of these rows. Here and below, null terms are zeros.
  void pack(Operand<T> right, const T* column_terms);

  /// out(i, j) = left.row(i) . right.row(j) + row_terms[i] + column_terms[j], for a row-major `left`. The
  /// bits of a result do not depend on its place. `visit`, if given, gets each part while it is in the cache.
  void multiply(Operand<T> left, const T* row_terms, View<T> out,
                const std::function<void(View<T>)>& visit = nullptr) const;

  struct Entry {
    const T* left;
    const T* right;
    T value;
  };

  /// Adds left.right to each value. From the sum of two terms, that gives the very bits of `multiply`.
  static void add_products(std::span<Entry> entries, Index depth);

 private:
  /// Each panel but the last is three vectors wide: the columns' terms, then a line for each step of the sum.
  Eigen::Vector<T, Eigen::Dynamic> panels_;
};

extern template class PanelProduct<float>;
extern template class PanelProduct<double>;

}  // namespace lingauss
