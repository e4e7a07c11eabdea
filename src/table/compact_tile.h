#pragma once

#include <memory>

#include "lingauss/cells.h"
#include "lingauss/execution.h"
#include "table/column_transform.h"

namespace lingauss {

struct ColumnMoments;

/// Many rows of a sparse table or of genotypes, which are never expanded. Below, Y is the n x d table in a
/// transform's coordinates with 0 for a gap, and O has 1 for an observed cell and 0 for a gap.
///
/// The other matrices' widths are whole cache lines. Each product is added to the top of `out`.
class CompactTile {
 public:
  CompactTile() = default;
  CompactTile(const CompactTile&) = delete;
  CompactTile(CompactTile&&) = delete;
  CompactTile& operator=(const CompactTile&) = delete;
  CompactTile& operator=(CompactTile&&) = delete;
  virtual ~CompactTile() = default;

  /// The rows and the transform must outlive it. `first_row` numbers the rows in errors.
  static std::unique_ptr<CompactTile> of(const Cells& rows, Index first_row,
                                         const ColumnTransform& transform);

  /// Y terms
  virtual void add_product(const Matrix& terms, Matrix& out) = 0;
  /// Y' terms
  virtual void add_transposed_product(const Matrix& terms, Matrix& out) = 0;
  /// O terms
  virtual void add_by_row(const Matrix& terms, Matrix& out) = 0;
  /// O' terms. Where float32 is allowed, runs of a few dozen terms may be added up in it.
  virtual void add_by_column(const Matrix& terms, Matrix& out, Precision least) = 0;
  /// For each row, the packed system with A = I + sum v_j v_j' and b = sum y_j v_j over its observed columns.
  /// v_j is the first `rank` values of row j of `vectors`.
  virtual Matrix systems(const Matrix& vectors, Index rank) = 0;
  /// Each column's sum of squares.
  virtual void add_squares(Vector& by_column) = 0;
  /// Each row's sum of squares of Y - left right' over its observed cells.
  virtual Vector residual_squares(const Matrix& left, const Matrix& right) = 0;
};

/// How to cut a compact table into tiles, when the work holds this many values for each of a tile's rows and,
/// on each thread, for each column.
struct CompactTiling {
  CompactTiling(const Cells& cells, Index row_values, Index column_values, const Execution& execution);

  Index rows;
  int workers;
};

/// The matrix, with columns of zeros up to a whole number of cache lines, and at least one.
Matrix padded_to_lines(const Matrix& matrix);

/// The packed system with A = I and b = 0.
Matrix identity_system(Index size);

/// Of any cell of any table: NaN for a gap.
double value_of_cell(const Cells& cells, Index i, Index j);

// What each kind of storage supplies.

std::unique_ptr<CompactTile> sparse_tile(const SparseRows& rows, Index first_row,
                                         const ColumnTransform& transform);
std::unique_ptr<CompactTile> genotype_tile(const Genotypes& rows, Index first_row,
                                           const ColumnTransform& transform);
ColumnMoments sparse_moments(const SparseRows& rows);
ColumnMoments genotype_moments(const Genotypes& rows);

}  // namespace lingauss
