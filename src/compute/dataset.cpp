#include "lingauss/dataset.h"

#include "compute/checks.h"
#include "compute/parallel.h"
#include "lingauss/limits.h"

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

}  // namespace

Dataset::Dataset(Rows rows, std::span<const Index> labels) : block_{rows, labels} { check_shape(block_); }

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
    pass.add({block.rows, block.labels, rows}, execution);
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

std::string Dataset::describe_column(Index column) const {
  if (column < std::ssize(column_names_)) return text("column '", column_names_[column], "'");
  return text("column ", column);
}

}  // namespace lingauss
