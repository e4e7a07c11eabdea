#pragma once

#include "table/column_moments.h"
#include "table/row_sample.h"

namespace lingauss {

/// An imputer's one pass: the moments of all rows, and a sample of them.
class ImputerTablePass final : public Pass {
 public:
  static constexpr std::string_view kKind = "imputer's table";

  ImputerTablePass() = default;
  ImputerTablePass(RowSamplePass::Size size, std::uint64_t seed) : sample(size, seed) {}

  [[nodiscard]] std::string_view kind() const override { return kKind; }
  void add(const Block& block, const Execution& execution) override {
    moments.add(block, execution);
    sample.add(block, execution);
  }
  void merge(const Pass& other) override {
    moments.merge(dynamic_cast<const ImputerTablePass&>(other).moments);
    sample.merge(dynamic_cast<const ImputerTablePass&>(other).sample);
  }
  void exchange(Wire& wire) override { wire(moments, sample); }

  ColumnMomentsPass moments;
  RowSamplePass sample;
};

}  // namespace lingauss
