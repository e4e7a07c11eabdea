#pragma once

#include "table/column_moments.h"
#include "table/edge_rows.h"
#include "table/row_sample.h"

namespace lingauss {

/// All that a latent model's fit wants of its first pass, which for complete rows may be its only one.
class SurveyPass final : public Pass {
 public:
  static constexpr std::string_view kKind = "survey";

  SurveyPass() = default;
  SurveyPass(Index widest_scatter, RowSamplePass::Size sample_size)
      : moments(widest_scatter), sample(sample_size, 0) {}

  [[nodiscard]] std::string_view kind() const override { return kKind; }
  void add(const Block& block, const Execution& execution) override {
    moments.add(block, execution);
    sample.add(block, execution);
    edges.add(block);
  }
  void merge(const Pass& other) override {
    const auto& part = dynamic_cast<const SurveyPass&>(other);
    moments.merge(part.moments);
    sample.merge(part.sample);
    edges.merge(part.edges);
  }
  void exchange(Wire& wire) override { wire(moments, sample, edges); }
  [[nodiscard]] bool takes(const Cells& cells) const override { return moments.takes(cells); }

  ColumnMomentsPass moments;
  RowSamplePass sample;
  EdgeRows edges;
};

}  // namespace lingauss
