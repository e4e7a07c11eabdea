#pragma once

#include <cstdint>
#include <vector>

#include "base/wire.h"
#include "lingauss/dataset.h"
#include "table/censoring.h"

namespace lingauss {

struct RowSample {
  /// In a random order, so the first few are a sample too.
  Matrix values;
  /// Of each in the data set.
  std::vector<Index> numbers;
  /// As in `Limits`. Both are empty if no cell is censored.
  Matrix below;
  Matrix above;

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

    [[nodiscard]] Index rows(Index columns) const;
  };

  RowSamplePass() = default;
  RowSamplePass(Size size, std::uint64_t seed) : size_(size), seed_(seed) {}

  [[nodiscard]] std::string_view kind() const override { return kKind; }
  void add(const Block& block, const Execution& execution) override;
  void merge(const Pass& other) override;
  void exchange(Wire& wire) override { wire(size_, seed_, kept_); }

  RowSample take();

 private:
  struct Row {
    std::uint64_t key = 0;
    Index number = 0;
    Vector values;
    std::vector<CensoredCell> censored;

    void exchange(Wire& wire) { wire(key, number, values, censored); }
  };

  [[nodiscard]] bool admits(std::uint64_t key, Index columns) const;
  void keep(Row row);

  Size size_;
  std::uint64_t seed_ = 0;
  /// A heap, with the highest key on top.
  std::vector<Row> kept_;
};

}  // namespace lingauss
