#include "imputer/tuning/table_pass.h"

#include "base/row_bits.h"

namespace lingauss {

void ImputerTablePass::add(const Block& block, const Execution& execution) {
  moments.add(block, execution);
  sample_.add(block, execution);
  keyed.add(block);
  const Index width = block.rows.cols();
  const Index each = rows_for_each(width);
  if (each == 0) return;
  by_column_.resize(width, RowSamplePass({each, each, 0}, seed_));
  // The rows of low keys go first, so that few are copied only to be displaced.
  const double share = 1.5 * static_cast<double>(each) / static_cast<double>(block.rows.rows());
  for (const bool is_low : {true, false}) {
    for (Index i = 0; i < block.rows.rows(); ++i) {
      const std::uint64_t key = RowBits(seed_, block.first_row + i)();
      if ((static_cast<double>(key) * 0x1p-64 < share) != is_low) continue;
      block.rows.visit_row(i, [&](const auto* row) {
        for (Index j = 0; j < width; ++j) {
          if (!std::isnan(row[j])) by_column_[j].offer(block, i, key);
        }
      });
    }
  }
}

void ImputerTablePass::merge(const Pass& other) {
  const auto& part = dynamic_cast<const ImputerTablePass&>(other);
  moments.merge(part.moments);
  sample_.merge(part.sample_);
  keyed.merge(part.keyed);
  for (std::size_t j = 0; j < part.by_column_.size(); ++j) {
    if (j < by_column_.size()) {
      by_column_[j].merge(part.by_column_[j]);
    } else {
      by_column_.push_back(part.by_column_[j]);
    }
  }
}

RowSample ImputerTablePass::take_sample() { return sample_.take(by_column_); }

}  // namespace lingauss
