#include "table/compact_tile.h"

#include <algorithm>
#include <limits>

#include "base/parallel.h"
#include "linalg/packed.h"
#include "table/genotype_codes.h"

namespace lingauss {

std::unique_ptr<CompactTile> CompactTile::of(const Cells& rows, Index first_row,
                                             const ColumnTransform& transform) {
  return rows.storage() == Cells::Storage::sparse ? sparse_tile(rows.sparse(), first_row, transform)
                                                  : genotype_tile(rows.genotypes(), first_row, transform);
}

CompactTiling::CompactTiling(const Cells& cells, Index row_values, Index column_values,
                             const Execution& execution) {
  // Each tile goes once through the columns' sums, which lie beyond the caches, so it is as tall as it can be
  // while the part of it in use stays in the second-level cache.
  constexpr Index kMostSparseRows = 4096;
  constexpr Index kMostGenotypeRows = 1024;
  constexpr Index kRowsInWord = 64;
  constexpr Index kMostValues = Index{1} << 22;  // 32 MB for each thread.
  constexpr double kSpareBytes = 400e6;          // For all threads' sums, beside the table's own size.
  constexpr double kLeastWork = 1.5e6;           // Takes a few times as long as starting a thread.
  const bool sparse = cells.storage() == Cells::Storage::sparse;
  const double count = sparse ? static_cast<double>(cells.sparse().starts.back() - cells.sparse().starts[0])
                              : static_cast<double>(cells.rows()) * static_cast<double>(cells.cols());
  const double room = kSpareBytes + count * (sparse ? 12 : 0.25);
  const auto bytes = static_cast<double>(8 * (cells.cols() * column_values + kMostValues));
  workers = worker_count(execution, static_cast<Index>(std::min(
                                        count * static_cast<double>(row_values) / kLeastWork, room / bytes)));
  const Index most =
      std::clamp(kMostValues / row_values, kRowsInWord, sparse ? kMostSparseRows : kMostGenotypeRows);
  // The same number of tiles for each worker.
  const Index tiles = std::max<Index>(1, tile_count(cells.rows(), most * workers)) * workers;
  rows = std::max<Index>(1, tile_count(tile_count(cells.rows(), tiles), kRowsInWord)) * kRowsInWord;
}

Matrix padded_to_lines(const Matrix& matrix) {
  Matrix padded = Matrix::Zero(matrix.rows(), whole_lines(std::max<Index>(matrix.cols(), 1)));
  padded.leftCols(matrix.cols()) = matrix;
  return padded;
}

Matrix identity_system(Index size) {
  Matrix system = Matrix::Zero(1, packed_width(size));
  for (Index k = 0; k < size; ++k) system(0, triangle(k) + k) = 1;
  return system;
}

double value_of_cell(const Cells& cells, Index i, Index j) {
  if (cells.is_dense())
    return cells.dense().visit_row(i, [j](const auto* row) { return static_cast<double>(row[j]); });
  if (cells.storage() == Cells::Storage::genotypes) return genotype_value(cells.genotypes(), i, j);
  const SparseRows& rows = cells.sparse();
  const auto end = rows.columns.begin() + rows.starts[i + 1];
  const auto found = std::lower_bound(rows.columns.begin() + rows.starts[i], end, j);
  return found != end && *found == j ? rows.values[found - rows.columns.begin()]
                                     : std::numeric_limits<double>::quiet_NaN();
}

}  // namespace lingauss
