#include "lingauss/dataset.h"

#include "base/checks.h"
#include "base/parallel.h"
#include "lingauss/limits.h"
#include "table/expansion.h"

namespace lingauss {
namespace {

void check_shape(const Block& block) {
  const Index columns = block.rows.cols();
  if (columns < 1) fail("the data has no columns");
  if (columns > kMaxColumns) fail("the data has ", columns, " columns; the limit is ", kMaxColumns);
  if (!block.labels.empty() && std::ssize(block.labels) != block.rows.rows()) {
    fail("there are ", block.rows.rows(), " rows but ", block.labels.size(), " labels");
  }
}

/// `Cells::validate`. It reads every value of a sparse table, so a large one is shared among the threads.
void validate_on_threads(const Cells& cells, Index first_row, const Execution& execution) {
  constexpr Index kTaskValues = Index{1} << 19;
  const Index tasks = std::min(cells.rows(), std::ssize(cells.sparse().values) / kTaskValues);
  if (tasks <= 1) return cells.validate(first_row);
  for_each_tile(execution, cells.rows(), tile_count(cells.rows(), tasks), [&](Index first, Index count, int) {
    cells.slice(first, count).validate(first_row + first);
  });
}

}  // namespace

Dataset::Dataset(Rows rows, std::span<const Index> labels) : block_{rows, labels} { check_shape(block_); }

void add_block(Pass& pass, const Block& block, const Execution& execution) {
  constexpr Index kExpandedCells = Index{1} << 22;  // 32 MB
  const Cells cells = block.cells();
  validate_on_threads(cells, block.first_row, execution);
  if (cells.is_dense() || pass.takes(cells)) return pass.add(block, execution);
  require_expandable(cells);
  const Index step = std::max<Index>(1, kExpandedCells / std::max<Index>(1, cells.cols()));
  Matrix room;
  for (Index first = 0; first < cells.rows(); first += step) {
    const Index count = std::min(step, cells.rows() - first);
    const auto labels = block.labels.empty() ? block.labels : block.labels.subspan(first, count);
    pass.add({cells.slice(first, count).expanded(room).dense(), labels, block.first_row + first}, execution);
    poll(execution);
  }
}

Dataset Dataset::stream(BlockReader read) {
  Dataset data;
  data.read_ = std::move(read);
  return data;
}

Dataset Dataset::remote(PassRunner run) {
  Dataset data;
  data.run_ = std::move(run);
  return data;
}

void Dataset::run(Pass& pass, const Execution& execution) const {
  if (run_) {
    run_(pass);
    return;
  }
  Index rows = 0;
  Index columns = 0;
  const auto add = [&](const Block& block) {
    if (block.rows.rows() == 0) return;
    check_shape(block);
    if (rows > 0 && block.rows.cols() != columns) {
      fail_at_row(rows, "has ", block.rows.cols(), " columns, but the rows before it have ", columns);
    }
    add_block(pass, {block.rows, block.labels, rows, block.table}, execution);
    rows += block.rows.rows();
    columns = block.rows.cols();
    poll(execution);
  };
  if (read_) {
    read_(add);
  } else {
    add(block_);
  }
  if (rows == 0) {
    fail("the data has no rows",
         read_ ? ". A source of blocks must give them anew each time it is read" : "");
  }
}

Message Dataset::describe_column(Index column) const {
  return mention::column(column, column < std::ssize(column_names_) ? column_names_[column] : "");
}

}  // namespace lingauss
