#include "table/row_sample.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/row_bits.h"

namespace lingauss {

Index RowSamplePass::Size::rows(Index columns) const {
  columns = std::max<Index>(columns, 1);
  return std::min(std::clamp(most_cells / columns, least_rows, most_rows), cell_limit / columns);
}

void RowSamplePass::keep(Row row, Index columns) {
  limit_ = size_.rows(columns);
  if (kept_.size() == limit_) {
    std::ranges::pop_heap(kept_, {}, &Row::key);
    kept_.pop_back();
  }
  kept_.push_back(std::move(row));
  std::ranges::push_heap(kept_, {}, &Row::key);
}

void RowSamplePass::copy_cells(const Block& block, Row& row) {
  Matrix room;
  const Cells cells = block.cells().slice(row.number - block.first_row, 1).expanded(room);
  row.values.resize(cells.cols());
  cells.dense().copy_row(0, row.values.data());
  find_censored(cells, 0, row.number, {}, row.censored);
  row.censored.shrink_to_fit();
}

void RowSamplePass::keep_row(const Block& block, Index i, std::uint64_t key) {
  Row row{.key = key, .number = block.first_row + i};
  copy_cells(block, row);
  keep(std::move(row), block.rows.cols());
}

void RowSamplePass::add(const Block& block, const Execution& /*execution*/) {
  if (!kept_.empty()) require_columns(block.rows, kept_[0].values.size());
  if (size_.rows(block.rows.cols()) == 0) return;
  for (Index number = block.first_row; number < block.first_row + block.rows.rows(); ++number) {
    if (const std::uint64_t key = RowBits(seed_, number)(); admits(key))
      keep({.key = key, .number = number}, block.rows.cols());
  }
  // Only the rows that have stayed are copied.
  for (Row& row : kept_) {
    if (row.values.size() == 0) copy_cells(block, row);
  }
}

void RowSamplePass::merge(const Pass& other) {
  for (const Row& row : dynamic_cast<const RowSamplePass&>(other).kept_) {
    if (!kept_.empty() && row.values.size() != kept_[0].values.size())
      fail("the parts of the data differ in their number of columns");
    if (admits(row.key)) keep(row, row.values.size());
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
