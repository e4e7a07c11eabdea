#include "latent/covariance_pass.h"

#include "compute/products.h"

namespace lingauss {

void CovariancePass::add(const Block& block, const Execution& execution) {
  require_columns(block.rows, transform_.width);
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

Matrix CovariancePass::take() {
  Matrix product = std::move(sum_.total().sum);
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
