#include "lingauss/verifier.h"

#include <cmath>

#include "compute/checks.h"
#include "compute/column_moments.h"
#include "identity/adaptation.h"
#include "verifier/stages.h"

namespace lingauss {
namespace {

template <class M>
bool same_values(const M& a, const M& b) {
  return a.rows() == b.rows() && a.cols() == b.cols() && a == b;
}

/// The centring of a tuned chain, where softening or a length scaling follows it. Those work about the
/// centre, so it must move to a new domain too. An imported chain adapts as its own program would.
ColumnScaling* own_centring(Verifier::Chain& chain) {
  if (chain.pooling == Pooling::before_stages || chain.stages.empty() || chain.stages.size() > 2)
    return nullptr;
  auto* scaling = std::get_if<ColumnScaling>(&chain.stages.front());
  return scaling && (scaling->soften || chain.stages.size() == 2) ? scaling : nullptr;
}

/// A column with nothing observed keeps its `centre`.
Vector column_means(const Dataset& data, const Vector& centre, const Execution& execution) {
  ColumnMomentsPass pass(0);
  data.run(pass, execution);
  const ColumnMoments columns = pass.take();
  require_columns(columns.means.transpose(), centre.size());
  return (columns.counts.array() > 0).select(columns.origins + columns.means, centre);
}

struct SameStage {
  bool operator()(const ColumnScaling& a, const ColumnScaling& b) const {
    return same_values(a.centre, b.centre) && same_values(a.scale, b.scale) && a.soften == b.soften;
  }
  bool operator()(const AffineMap& a, const AffineMap& b) const {
    return same_values(a.linear, b.linear) && same_values(a.offset, b.offset);
  }
  bool operator()(const LengthScaling& a, const LengthScaling& b) const {
    return a.length == b.length && same_values(a.column_energy, b.column_energy);
  }
  bool operator()(const auto& /*a*/, const auto& /*b*/) const { return false; }
};

}  // namespace

Verifier::Verifier(Chain chain)
    : chain_(std::make_shared<const Chain>(std::move(chain))),
      columns_(input_columns(chain_->stages, chain_->model.columns())) {
  const auto [slope, offset] = chain_->calibration;
  if (!(slope > 0) || !std::isfinite(slope) || !std::isfinite(offset)) {
    fail("a calibration needs a positive slope and a finite offset");
  }
}

Verifier::Verifier(JointBayesian model) : Verifier(Chain{{}, std::move(model)}) {}

Matrix Verifier::transform(Rows rows, const Execution& execution) const {
  Matrix result(rows.rows(), model().directions());
  require_columns(rows, columns());
  for_each_tile(execution, rows.rows(), 256, [&](Index first, Index count, int) {
    const Matrix staged = staged_rows(chain().stages, rows.slice(first, count), first);
    try {
      result.middleRows(first, count) = model().transform(staged, kSerial);
    } catch (const InvalidRow& error) {
      throw error.at(first + error.row());
    }
  });
  return result;
}

Verifier Verifier::with_calibration(const Calibration& calibration) const {
  Chain changed = chain();
  changed.calibration = calibration;
  return Verifier(std::move(changed));
}

Verifier Verifier::recalibrate(std::span<const double> scores, std::span<const bool> is_target) const {
  const SplitScores split = split_scores(scores, is_target);
  const auto [slope, offset] = fit_calibration(split.targets, split.nontargets);
  return with_calibration({slope * chain().calibration.slope, slope * chain().calibration.offset + offset});
}

Verifier Verifier::adapt(const Dataset& data, const AdaptationOptions& options,
                         const Execution& execution) const {
  if (!(options.within_share >= 0 && options.between_share >= 0))
    fail("an adaptation's shares cannot be negative");
  Chain adapted = chain();
  if (ColumnScaling* scaling = own_centring(adapted))
    scaling->centre = column_means(data, scaling->centre, execution);
  DomainMoments moments(model(), [&](const Block& block) {
    require_columns(block.rows, columns());
    return staged_rows(adapted.stages, block.rows, block.first_row);
  });
  data.run(moments, execution);
  adapted.model = moments.adapted(options.within_share, options.between_share);
  return Verifier(std::move(adapted));
}

bool Verifier::operator==(const Verifier& other) const {
  if (chain_ == other.chain_) return true;
  const Chain& a = chain();
  const Chain& b = other.chain();
  const JointBayesian::Parameters& ours = a.model.parameters();
  const JointBayesian::Parameters& theirs = b.model.parameters();
  const auto same_stage = [](const Stage& x, const Stage& y) { return std::visit(SameStage(), x, y); };
  return a.pooling == b.pooling && a.rescaling == b.rescaling && a.calibration == b.calibration &&
         std::ranges::equal(a.stages, b.stages, same_stage) &&
         (&ours == &theirs ||
          (same_values(ours.mean, theirs.mean) && same_values(ours.projection, theirs.projection) &&
           same_values(ours.basis, theirs.basis) &&
           same_values(ours.between_variances, theirs.between_variances) &&
           same_values(ours.residual_deviations, theirs.residual_deviations)));
}

}  // namespace lingauss
