#include "table/row_sample.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/row_bits.h"

namespace lingauss {

Index RowSamplePass::Size::rows(Index columns) const {
  return std::clamp(most_cells / std::max<Index>(columns, 1), least_rows, most_rows);
}

void RowSamplePass::keep(Row row) {
  limit_ = size_.rows(row.values.size());
  if (kept_.size() == limit_) {
    std::ranges::pop_heap(kept_, {}, &Row::key);
    kept_.pop_back();
  }
  kept_.push_back(std::move(row));
  std::ranges::push_heap(kept_, {}, &Row::key);
}

void RowSamplePass::keep_row(const Block& block, Index i, std::uint64_t key) {
  Row row{key, block.first_row + i, Vector(block.rows.cols())};
  block.rows.copy_row(i, row.values.data());
  find_censored(block.cells(), i, block.first_row, {}, row.censored);
  row.censored.shrink_to_fit();
  keep(std::move(row));
}

void RowSamplePass::add(const Block& block, const Execution& /*execution*/) {
  if (!kept_.empty()) require_columns(block.rows, kept_[0].values.size());
  for (Index i = 0; i < block.rows.rows(); ++i) offer(block, i, RowBits(seed_, block.first_row + i)());
}

void RowSamplePass::merge(const Pass& other) {
  for (const Row& row : dynamic_cast<const RowSamplePass&>(other).kept_) {
    if (!kept_.empty() && row.values.size() != kept_[0].values.size())
      fail("the parts of the data differ in their number of columns");
    if (admits(row.key)) keep(row);
  }
}

RowSample RowSamplePass::take(std::span<const RowSamplePass> others) {
  const std::uint64_t highest = kept_.empty() ? 0 : kept_.front().key;
  std::set<Index> added;
  for (const RowSamplePass& other : others) {
    for (const Row& row : other.kept_) {
      if (row.key <= highest || !added.insert(row.number).second) continue;
      kept_.push_back(row);
      kept_.back().key = scramble(row.key) % (highest + 1);
    }
  }
  std::ranges::sort(kept_, {}, &Row::key);
  const Index rows = std::ssize(kept_);
  RowSample sample{Matrix(rows, rows == 0 ? 0 : kept_[0].values.size()), {}};
  for (Index i = 0; i < rows; ++i) {
    sample.values.row(i) = kept_[i].values;
    sample.numbers.push_back(kept_[i].number);
    for (const CensoredCell& cell : kept_[i].censored) {
      if (sample.below.size() == 0)
        sample.below = sample.above = Matrix::Constant(rows, sample.values.cols(), std::nan(""));
      sample.below(i, cell.column) = cell.high;
      sample.above(i, cell.column) = cell.low;
    }
  }
  kept_.clear();
  return sample;
}

}  // namespace lingauss
