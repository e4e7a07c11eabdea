#include "latent/e_step/covariance_pass.h"

#include "linalg/products.h"
#include "table/compact_tile.h"

namespace lingauss {

bool CovariancePass::takes(const Cells& cells) const {
  // All of Y'Y is the product with a whole basis. For each cell that is 2 d multiply-adds at a third of the
  // speed of the d / 2 that every cell of an expanded row takes.
  constexpr Index kExpandedSpeed = 12;
  if (cells.is_dense() || basis_.size() > 0) return true;
  const SparseRows& sparse = cells.sparse();
  return !sparse.starts.empty() &&
         kExpandedSpeed * (sparse.starts.back() - sparse.starts[0]) < cells.rows() * cells.cols();
}

void CovariancePass::add_compact(const Block& block, const Execution& execution) {
  const Index size = transform_.size();
  const Matrix basis =
      padded_to_lines(basis_.size() > 0 ? Matrix(basis_.transpose()) : Matrix(Matrix::Identity(size, size)));
  const CompactTiling tiling(block.table, basis.cols(), basis.cols(), execution);
  compact_sum_.add_tiles(block.rows.rows(), tiling.rows, tiling.workers, execution,
                         [&](MatrixSum& own, Index first, Index count, int) {
                           if (own.sum.size() == 0) own.sum = Matrix::Zero(size, basis.cols());
                           const auto tile = CompactTile::of(block.table.slice(first, count),
                                                             block.first_row + first, transform_);
                           Matrix scores = Matrix::Zero(count, basis.cols());
                           tile->add_product(basis, scores);
                           tile->add_transposed_product(scores, own.sum);
                         });
}

void CovariancePass::add(const Block& block, const Execution& execution) {
  require_columns(block.rows, transform_.width);
  if (!block.table.is_dense()) return add_compact(block, execution);
  const Index size = transform_.size();
  const bool whole = basis_.size() == 0;
  const Index height = whole ? size : basis_.rows();
  const Index tile = whole ? 256 : std::clamp<Index>((Index{1} << 21) / size, 4, 64);
  // Threads share a large scatter matrix, and each has its own small one.
  const bool shared = whole && size > 1024;
  const int workers = shared ? 1
                             : useful_workers(block.rows, static_cast<double>((height + 10) * size),
                                              8 * static_cast<double>((height + tile) * size), execution);
  std::vector<Matrix> buffers(workers);
  sum_.add_tiles(block.rows.rows(), tile, workers, execution,
                 [&](MatrixSum& own, Index first, Index count, int worker) {
                   if (own.sum.size() == 0) own.sum = Matrix::Zero(height, size);
                   buffers[worker].resize(std::min(tile, block.rows.rows()), size);
                   transform_.load(block.rows.slice(first, count), buffers[worker]);
                   const auto values = buffers[worker].topRows(count);
                   if (whole) {
                     add_gram(values, own.sum, 1, shared ? execution : kSerial);
                   } else {
                     gemm(1.0, multiply(basis_, values.transpose()), values, 1.0, own.sum);
                   }
                 });
}

void CovariancePass::merge(const Pass& other) {
  const auto& part = dynamic_cast<const CovariancePass&>(other);
  sum_.merge(part.sum_);
  compact_sum_.merge(part.compact_sum_);
}

Matrix CovariancePass::take() {
  Matrix product = std::move(sum_.total().sum);
  if (const Matrix& compact = compact_sum_.total().sum; compact.size() > 0)
    add_part(product,
             Matrix(compact.leftCols(basis_.size() > 0 ? basis_.rows() : compact.rows()).transpose()));
  if (basis_.size() == 0) mirror_lower(product);
  return product;
}

void WideRowsPass::add(const Block& block, const Execution& /*execution*/) {
  const Index held = std::ssize(values_);
  const Index width = block.rows.cols();
  values_.resize(held + block.rows.rows() * width);
  for (Index i = 0; i < block.rows.rows(); ++i) block.rows.copy_row(i, &values_[held + i * width]);
}

void WideRowsPass::merge(const Pass& other) {
  const std::vector<double>& more = dynamic_cast<const WideRowsPass&>(other).values_;
  values_.insert(values_.end(), more.begin(), more.end());
}

}  // namespace lingauss
