#pragma once

#include <map>

#include "linalg/packed.h"
#include "table/masked_tile.h"

namespace lingauss {

/// For each row of a tile, with m its gaps, the system A_mm x = b_m of a positive definite d x d matrix A.
/// Rows with about as many gaps share the SIMD lanes.
class GapSystems {
 public:
  /// `sides` has a row's b in each row. `want` is the solution, or the inverse too.
  void solve(const MaskedTile& tile, const Matrix& symmetric, const Matrix& sides, PackedSolver::Want want);

  [[nodiscard]] std::span<const int> gaps(Index row) const { return lists_.of(row); }
  [[nodiscard]] const double* solution(Index row) const { return inverse(row) + solution_offsets_[row]; }
  /// The packed A_mm^-1.
  [[nodiscard]] const double* inverse(Index row) const { return storage_.data() + offsets_[row]; }
  /// log |A_mm|
  [[nodiscard]] double log_determinant(Index row) const { return log_determinants_[row]; }
  /// b_m'x
  [[nodiscard]] double explained(Index row) const { return explained_[row]; }

  /// Adds A_mm^-1 at the gaps' places in the lower triangle of a d x d matrix.
  void add_inverse(Index row, Matrix& sum) const;

 private:
  void gather(Index row, Index size, const Matrix& symmetric, const double* side);

  ColumnLists lists_;
  std::map<Index, PackedSolver> solvers_;
  Vector storage_;
  Index offsets_[MaskedTile::kMostRows] = {};
  Index solution_offsets_[MaskedTile::kMostRows] = {};
  double log_determinants_[MaskedTile::kMostRows] = {};
  double explained_[MaskedTile::kMostRows] = {};
};

}  // namespace lingauss
