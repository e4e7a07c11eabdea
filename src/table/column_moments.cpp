#include "table/column_moments.h"

#include <cmath>
#include <limits>

#include "base/simd.h"
#include "linalg/products.h"
#include "table/censoring.h"
#include "table/compact_tile.h"

namespace lingauss {
namespace {

/// Takes in a part's counts, means (about the same origins) and squares. Returns the row r for which the
/// scatter of the whole is that of the two parts plus r'r.
Vector absorb_columns(ColumnMoments& sum, const Vector& counts, const Vector& means, const Vector& squares) {
  Vector between(counts.size());
  for (Index j = 0; j < counts.size(); ++j) {
    const double share = counts[j] / std::max(1.0, sum.counts[j] + counts[j]);
    const double difference = counts[j] > 0 ? means[j] - sum.means[j] : 0;
    between[j] = difference * std::sqrt(sum.counts[j] * share);
    sum.squares[j] += squares[j] + between[j] * between[j];
    sum.means[j] += difference * share;
    sum.counts[j] += counts[j];
  }
  return between;
}

void choose_origins(ColumnMoments& sum, const Rows& rows) {
  for (Index j = 0; j < rows.cols(); ++j) {
    for (Index i = 0; sum.counts[j] == 0 && i < rows.rows(); ++i) {
      const double value = rows.visit_row(i, [&](const auto* row) { return static_cast<double>(row[j]); });
      if (!std::isfinite(value)) continue;
      sum.origins[j] = value;
      break;
    }
  }
}

/// Returns its number of gaps.
Index add_row_moments(const auto* __restrict row, Index width, const double* __restrict origins,
                      double* __restrict counts, double* __restrict sums, double* __restrict lowest,
                      double* __restrict highest) {
  Index gaps = 0;
  for (Index j = 0; j < width; ++j) {
    const double cell = row[j];
    const double value = cell - origins[j];
    gaps += std::isnan(cell) ? 1 : 0;
    lowest[j] = cell < lowest[j] ? cell : lowest[j];
    highest[j] = cell > highest[j] ? cell : highest[j];
    counts[j] += std::isnan(value) ? 0.0 : 1.0;
    sums[j] += std::isnan(value) ? 0.0 : value;
  }
  return gaps;
}

/// `centred` has one row more than the tile.
void add_tile_moments(ColumnMoments& sum, const Rows& rows, Index first_row, View<double> centred,
                      const Execution& execution) {
  const Index width = rows.cols();
  choose_origins(sum, rows);
  Vector counts = Vector::Zero(width);
  Vector means = Vector::Zero(width);
  Vector squares = Vector::Zero(width);
  with_simd([&]<int Bytes>() {
    const double* origin = sum.origins.data();
    double* count = counts.data();
    double* mean = means.data();
    double* square = squares.data();
    double* lowest = sum.lowest.data();
    double* highest = sum.highest.data();
    for (Index i = 0; i < rows.rows(); ++i) {
      rows.visit_row(i, [&](const auto* row) {
        ++sum.rows_by_cells[width - add_row_moments(row, width, origin, count, mean, lowest, highest)];
      });
    }
    for (Index j = 0; j < width; ++j) mean[j] /= std::max(count[j], 1.0);
    for (Index i = 0; i < rows.rows(); ++i) {
      // Without a scatter matrix nothing reads the centred rows, so they overwrite each other in the cache.
      double* out = &centred(sum.scatter.size() > 0 ? i : 0, 0);
      rows.visit_row(i, [&](const auto* row) {
        for (Index j = 0; j < width; ++j) {
          const double value = (row[j] - origin[j]) - mean[j];
          const double kept = std::isnan(value) ? 0.0 : value;
          out[j] = kept;
          square[j] += kept * kept;
        }
      });
    }
  });
  if (!means.allFinite()) {
    for (Index i = 0; i < rows.rows(); ++i) count_gaps(rows, i, first_row);
  }
  const Vector between = absorb_columns(sum, counts, means, squares);
  sum.rows += rows.rows();
  if (counts.minCoeff() < static_cast<double>(rows.rows())) sum.scatter.resize(0, 0);
  if (sum.scatter.size() == 0) return;
  centred.row(rows.rows()) = between;
  add_gram(centred.topRows(rows.rows() + 1), sum.scatter, 1, execution);
}

}  // namespace

ColumnMoments ColumnMoments::of_no_rows(Index width) {
  ColumnMoments sum;
  sum.counts = sum.origins = sum.means = sum.squares = Vector::Zero(width);
  sum.lowest = Vector::Constant(width, std::numeric_limits<double>::infinity());
  sum.highest = -sum.lowest;
  sum.rows_by_cells = Vector::Zero(width + 1);
  return sum;
}

void ColumnMoments::merge(const ColumnMoments& other) {
  const bool any_limits = has_limits || other.has_limits;
  const Index all_outliers = outliers + other.outliers;
  const bool was_empty = rows == 0;
  if (was_empty) *this = other;
  outliers = all_outliers;
  has_limits = any_limits;
  if (was_empty || other.rows == 0) return;
  if (other.counts.size() != counts.size()) {
    fail("one part of the data has ", counts.size(), " columns, and another has ", other.counts.size());
  }
  origins = (counts.array() > 0).select(origins, other.origins);
  const Vector between =
      absorb_columns(*this, other.counts, other.origins - origins + other.means, other.squares);
  rows += other.rows;
  lowest = lowest.cwiseMin(other.lowest);
  highest = highest.cwiseMax(other.highest);
  rows_by_cells += other.rows_by_cells;
  if (other.scatter.size() == 0) scatter.resize(0, 0);
  if (scatter.size() == 0) return;
  scatter += other.scatter;
  add_gram(between.transpose(), scatter);
}

bool ColumnMomentsPass::takes(const Cells& cells) const {
  // A sparse table that has every cell is better off with the scatter matrix.
  const SparseRows& sparse = cells.sparse();
  const bool full =
      !sparse.starts.empty() && sparse.starts.back() - sparse.starts[0] == cells.rows() * cells.cols();
  return cells.is_dense() || (left_out_.centre.size() == 0 && !full);
}

void ColumnMomentsPass::add_compact(const Cells& cells, const Execution& execution) {
  constexpr Index kColumnValues = 24;  // Two sets of moments, and what merges them.
  const CompactTiling tiling(cells, 1, kColumnValues, execution);
  moments_.add_tiles(cells.rows(), tiling.rows, tiling.workers, execution,
                     [&](ColumnMoments& sum, Index first, Index count, int) {
                       const Cells tile = cells.slice(first, count);
                       sum.merge(tile.storage() == Cells::Storage::sparse
                                     ? sparse_moments(tile.sparse())
                                     : genotype_moments(tile.genotypes()));
                     });
}

void ColumnMomentsPass::add(const Block& block, const Execution& execution) {
  if (!block.table.is_dense()) return add_compact(block.table, execution);
  const Index width = block.rows.cols();
  if (left_out_.centre.size() > 0) require_columns(block.rows, left_out_.centre.size());
  const bool scatter = width <= widest_scatter_;
  const auto cells = static_cast<double>(scatter ? width * width : width);
  require_memory(8 * cells, text("the covariance of ", width, " columns"), "Give the rank, and use EM");
  const Index tile = scatter ? 255 : std::clamp<Index>(65536 / width, 16, 256);
  const double row_work = 20 * static_cast<double>(width) + cells / 2;
  // Threads share a large scatter matrix, and each has its own small one.
  const bool shared = scatter && width > 1024;
  const int workers =
      shared ? 1
             : useful_workers(block.rows, row_work, 64 * static_cast<double>(width) + 8 * cells, execution);
  std::vector<Matrix> buffers(workers);
  moments_.add_tiles(
      block.rows.rows(), tile, workers, execution,
      [&](ColumnMoments& sum, Index first, Index count, int worker) {
        if (sum.rows == 0) {
          const Index outliers = sum.outliers;
          sum = ColumnMoments::of_no_rows(width);
          sum.outliers = outliers;
          if (scatter) sum.scatter = Matrix::Zero(width, width);
        }
        buffers[worker].resize(scatter ? tile + 1 : 1, width);
        // The runs of rows between outliers.
        for (Index start = first, end = first; end <= first + count; ++end) {
          if (end < first + count && !left_out_.is_outlier(block.rows, end)) continue;
          if (end > start)
            add_tile_moments(sum, block.rows.slice(start, end - start), block.first_row + start,
                             buffers[worker], shared ? execution : kSerial);
          sum.outliers += end < first + count ? 1 : 0;
          start = end + 1;
        }
        std::vector<CensoredCell> censored;
        for (Index i = first; i < first + count && !sum.has_limits && !block.table.limits().empty(); ++i) {
          find_censored(block.table, i, block.first_row, Vector(), censored);
          sum.has_limits = !censored.empty();
        }
      });
}

}  // namespace lingauss
