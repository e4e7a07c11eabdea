#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "base/wire.h"
#include "lingauss/dataset.h"
#include "table/censoring.h"

namespace lingauss {

struct SampledRow {
  /// A hash of its number.
  std::uint64_t key = 0;
  Index number = 0;
  Vector values;
  std::vector<CensoredCell> censored;

  static SampledRow of(const Block& block, Index i, std::uint64_t key);
  void exchange(Wire& wire) { wire(key, number, values, censored); }
};

struct RowSample {
  /// In a random order, so the first few are a sample too.
  Matrix values;
  /// Of each in the data set.
  std::vector<Index> numbers;
  /// As in `Limits`. Both are empty if no cell is censored.
  Matrix below;
  Matrix above;

  static RowSample of(const std::vector<const SampledRow*>& kept);
  [[nodiscard]] Cells cells() const { return {values, {below, above}}; }
};

/// Keeps a uniform sample of the rows: those whose numbers have the lowest hashes.
class RowSamplePass final : public Pass {
 public:
  static constexpr std::string_view kKind = "row sample";

  /// It keeps `most_rows`, or as many as hold `most_cells`, but no fewer than `least_rows`.
  struct Size {
    Index least_rows = 0;
    Index most_rows = 0;
    Index most_cells = 0;
    /// Even `least_rows` give way to this.
    Index cell_limit = std::numeric_limits<Index>::max();

    [[nodiscard]] Index rows(Index columns) const;
  };

  RowSamplePass() = default;
  RowSamplePass(Size size, std::uint64_t seed) : size_(size), seed_(seed) {}

  [[nodiscard]] std::string_view kind() const override { return kKind; }
  void add(const Block& block, const Execution& execution) override;
  void merge(const Pass& other) override;
  void exchange(Wire& wire) override { wire(size_, seed_, limit_, kept_); }
  [[nodiscard]] bool takes(const Cells& /*cells*/) const override { return true; }

  /// Row i of the block, whose key is `key`.
  void offer(const Block& block, Index i, std::uint64_t key) {
    if (admits(key)) keep_row(block, i, key);
  }

  /// With the rows that only the `others` have. Those are spread among its own, so that a fit of the first
  /// rows gets its share of them.
  RowSample take(std::span<const RowSamplePass> others = {});

 private:
  using Row = SampledRow;

  [[nodiscard]] bool admits(std::uint64_t key) const {
    return kept_.size() < limit_ || key < kept_.front().key;
  }
  void keep(Row row, Index columns);
  static void copy_cells(const Block& block, Row& row);
  void keep_row(const Block& block, Index i, std::uint64_t key);

  Size size_;
  std::uint64_t seed_ = 0;
  /// The most rows, once the first has shown the table's width.
  std::size_t limit_ = 1;
  /// A heap, with the highest key on top.
  std::vector<Row> kept_;
};

}  // namespace lingauss
