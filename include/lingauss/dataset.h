#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lingauss/cells.h"
#include "lingauss/execution.h"
#include "lingauss/matrix.h"
#include "lingauss/message.h"

// Every fit is a series of passes: rows -> statistics that merge -> update. A Dataset decides where the
// rows are, so one estimator serves memory, streams and clusters.

namespace lingauss {

class Wire;

struct Block {
  Rows rows;
  /// One identity for each row, as any integers. Empty for a model without labels.
  std::span<const Index> labels = {};
  /// The number of the block's first row in the whole data set.
  Index first_row = 0;
  /// The same rows, where they have limits or are not dense. `of` sets this, and `cells` reads it.
  Cells table = {};

  static Block of(const Cells& cells, std::span<const Index> labels = {}, Index first_row = 0) {
    return {cells.dense(), labels, first_row, cells};
  }
  [[nodiscard]] Cells cells() const { return table.cols() > 0 ? table : Cells(rows); }
};

/// One sweep over the data: the parameters that it needs and the statistics that it gathers. The result
/// does not depend on how rows are split into blocks or parts, beyond rounding.
class Pass {
 public:
  Pass() = default;
  Pass(const Pass&) = default;
  Pass(Pass&&) = default;
  Pass& operator=(const Pass&) = default;
  Pass& operator=(Pass&&) = default;
  virtual ~Pass() = default;

  [[nodiscard]] virtual std::string_view kind() const = 0;
  virtual void add(const Block& block, const Execution& execution) = 0;
  /// `other` is of the same kind, has the same parameters and saw other rows, or none.
  virtual void merge(const Pass& other) = 0;
  /// Lists every member, parameters and statistics alike, for `pack` and `unpack`.
  virtual void exchange(Wire& wire) = 0;

  /// Whether `add` can read a block that is not dense.
  [[nodiscard]] virtual bool takes(const Cells& cells) const { return cells.is_dense(); }
};

/// `pass.add`, after checking the block. One that the pass does not take is expanded, a few rows at a time.
void add_block(Pass& pass, const Block& block, const Execution& execution);

/// A pass as bytes, for another process that runs the same build. This is no storage format.
std::string pack(Pass& pass);
std::unique_ptr<Pass> unpack(std::string_view bytes);

class Dataset {
 public:
  using BlockVisitor = std::function<void(const Block&)>;
  using BlockReader = std::function<void(const BlockVisitor&)>;
  using PassRunner = std::function<void(Pass&)>;

  /// Rows in memory. They and the labels must outlive the data set.
  Dataset(Rows rows, std::span<const Index> labels = {});
  template <class Derived>
  Dataset(const Eigen::MatrixBase<Derived>& rows, std::span<const Index> labels = {})
      : Dataset(Rows(rows), labels) {}
  /// The same for a table with limits, or one that is not dense.
  template <std::same_as<Cells> Table>
  Dataset(const Table& cells, std::span<const Index> labels = {}) : Dataset(cells.dense(), labels) {
    block_.table = cells;
  }

  /// A stream. Each call of `read` hands every block to the visitor, which numbers the rows itself.
  static Dataset stream(BlockReader read);

  /// Rows held elsewhere. `run` gets a pass that has seen no rows, and leaves it having seen them all.
  static Dataset remote(PassRunner run);

  void run(Pass& pass, const Execution& execution) const;

  /// The whole data set where it is dense and in memory, and null otherwise.
  [[nodiscard]] const Block* in_memory() const {
    return block_.table.is_dense() ? in_memory_in_any_form() : nullptr;
  }
  [[nodiscard]] const Block* in_memory_in_any_form() const { return read_ || run_ ? nullptr : &block_; }

  /// Names for messages; they are optional.
  void set_column_names(std::vector<std::string> names) { column_names_ = std::move(names); }
  /// "column 3", or "column 'Mn55'" where there are names.
  [[nodiscard]] Message describe_column(Index column) const;

 private:
  Dataset() = default;

  Block block_;
  BlockReader read_;
  PassRunner run_;
  std::vector<std::string> column_names_;
};

}  // namespace lingauss
