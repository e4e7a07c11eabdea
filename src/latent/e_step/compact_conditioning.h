#pragma once

#include "linalg/packed.h"
#include "table/compact_tile.h"

// conditioning.h for sparse tables and genotypes, whose rows are never expanded.

namespace lingauss {

struct CompactConditioner {
  /// The arguments are as for `Conditioner`.
  CompactConditioner(const Matrix& whitened_loadings, const Matrix& uncertainty);

  Index rank;
  /// Padded to whole cache lines that have room for one more value.
  Matrix loadings;
  /// What each column's uncertainty adds to a row's packed system. Empty if there is none.
  Matrix uncertainty_terms;
};

/// The posterior of z for each row of a tile. Its results are as those of `LatentPosteriors`.
class CompactPosteriors {
 public:
  /// `first_row` numbers the rows in errors.
  CompactPosteriors(const CompactConditioner& model, const Cells& rows, Index first_row,
                    const ColumnTransform& whitening, PackedSolver::Want want);

  [[nodiscard]] CompactTile& tile() const { return *tile_; }
  [[nodiscard]] Index rows() const { return means_.rows(); }
  [[nodiscard]] auto means() const { return means_.leftCols(model_->rank + 1); }
  [[nodiscard]] const Matrix& padded_means() const { return means_; }
  [[nodiscard]] const double* covariance(Index row) const { return &systems_(row, 0); }
  [[nodiscard]] const Matrix& moments() const { return systems_; }
  [[nodiscard]] const Vector& log_determinants() const { return log_determinants_; }
  [[nodiscard]] const Vector& explained() const { return explained_; }
  [[nodiscard]] Vector distances() const;
  [[nodiscard]] Vector log_densities(const Vector& log_noise) const;

 private:
  const CompactConditioner* model_;
  std::unique_ptr<CompactTile> tile_;
  Matrix means_;
  Matrix systems_;
  Vector log_determinants_;
  Vector explained_;
};

}  // namespace lingauss
