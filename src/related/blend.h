#pragma once

#include <array>
#include <vector>

#include "lingauss/matrix.h"

namespace lingauss {

/// Stacking (Breiman 1996), column by column: the weights, at least 0 and adding up to 1, with which an
/// average of some members has the least squared error on held-out cells.
class ColumnBlend {
 public:
  /// `residuals` has a row for each cell and a column for each member. Each cell has a column and a half, 0
  /// or 1, and each column an importance.
  ColumnBlend(const Matrix& residuals, const std::vector<Index>& columns, const std::vector<int>& halves,
              Vector importances);

  /// columns x members
  [[nodiscard]] Matrix weights(const std::vector<Index>& members) const;

  /// The columns' mean log error, where each half is filled with the weights of the other. In logarithms, a
  /// column whose error is small already counts as much as any.
  [[nodiscard]] double log_error(const std::vector<Index>& members) const;

 private:
  /// For each column, the sums of the residuals' products.
  using Products = std::vector<Matrix>;

  [[nodiscard]] static Matrix weights_for(const Products& products, const Vector& counts,
                                          const std::vector<Index>& members);

  std::array<Products, 2> products_;
  std::array<Vector, 2> counts_;
  Vector importances_;
};

}  // namespace lingauss
