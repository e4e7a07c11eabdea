#include "table/row_sample.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/row_bits.h"

namespace lingauss {

SampledRow SampledRow::of(const Block& block, Index i, std::uint64_t key) {
  SampledRow row{key, block.first_row + i, Vector(block.rows.cols())};
  Matrix room;
  const Cells cells = block.cells().slice(i, 1).expanded(room);
  cells.dense().copy_row(0, row.values.data());
  find_censored(cells, 0, row.number, {}, row.censored);
  row.censored.shrink_to_fit();
  return row;
}

RowSample RowSample::of(const std::vector<const SampledRow*>& kept) {
  const Index rows = std::ssize(kept);
  RowSample sample{Matrix(rows, rows == 0 ? 0 : kept[0]->values.size()), {}};
  for (Index i = 0; i < rows; ++i) {
    sample.values.row(i) = kept[i]->values;
    sample.numbers.push_back(kept[i]->number);
    for (const CensoredCell& cell : kept[i]->censored) {
      if (sample.below.size() == 0)
        sample.below = sample.above = Matrix::Constant(rows, sample.values.cols(), std::nan(""));
      sample.below(i, cell.column) = cell.high;
      sample.above(i, cell.column) = cell.low;
    }
  }
  return sample;
}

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
  row = Row::of(block, row.number - block.first_row, row.key);
}

void RowSamplePass::keep_row(const Block& block, Index i, std::uint64_t key) {
  keep(Row::of(block, i, key), block.rows.cols());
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
  std::vector<const Row*> rows;
  rows.reserve(kept_.size());
  for (const Row& row : kept_) rows.push_back(&row);
  RowSample sample = RowSample::of(rows);
  kept_.clear();
  return sample;
}

}  // namespace lingauss
