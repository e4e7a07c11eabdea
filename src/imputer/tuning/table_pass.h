#pragma once

#include "related/keyed_sample.h"
#include "table/column_moments.h"
#include "table/row_sample.h"

namespace lingauss {

/// An imputer's one pass: the moments of all rows, and a sample of them.
class ImputerTablePass final : public Pass {
 public:
  static constexpr std::string_view kKind = "imputer's table";

  ImputerTablePass() = default;
  ImputerTablePass(RowSamplePass::Size size, std::uint64_t seed, KeyCandidates keys = {})
      : keyed(std::move(keys), seed), sample_(size, seed), seed_(seed) {}

  [[nodiscard]] std::string_view kind() const override { return kKind; }
  void add(const Block& block, const Execution& execution) override;
  void merge(const Pass& other) override;
  void exchange(Wire& wire) override { wire(moments, keyed, sample_, seed_, by_column_); }

  /// The rows that each of so many columns is sure to have in the sample, if the table has them. All those
  /// rows together hold at most two million cells.
  static Index rows_for_each(Index columns) { return std::min<Index>(400, 2'000'000 / (columns * columns)); }

  /// A uniform sample, with further rows for the columns that are rare in it.
  RowSample take_sample();

  ColumnMomentsPass moments;
  KeyedSample keyed;

 private:
  RowSamplePass sample_;
  std::uint64_t seed_ = 0;
  /// Of the rows that have each column, by the same keys.
  std::vector<RowSamplePass> by_column_;
};

}  // namespace lingauss
