#include "lingauss/verifier.h"

#include <cmath>

#include "base/checks.h"
#include "identity/fit/adaptation.h"
#include "table/column_moments.h"
#include "verifier/chain/independent_models.h"
#include "verifier/chain/kernel_features.h"
#include "verifier/chain/population.h"
#include "verifier/chain/stages.h"

namespace lingauss {
namespace {

template <class M>
bool same_values(const M& a, const M& b) {
  return a.rows() == b.rows() && a.cols() == b.cols() && a == b;
}

/// The centring of a tuned chain, where softening or another stage follows it. Those work about the centre,
/// so it must move to a new domain too. An imported chain adapts as its own program would.
ColumnScaling* own_centring(Verifier::Chain& chain) {
  const auto is_imported = [](const Stage& stage) { return std::holds_alternative<AffineMap>(stage); };
  if (chain.pooling == Pooling::before_stages || chain.stages.empty() ||
      std::ranges::any_of(chain.stages, is_imported))
    return nullptr;
  auto* scaling = std::get_if<ColumnScaling>(&chain.stages.front());
  return scaling && (scaling->soften || chain.stages.size() > 1) ? scaling : nullptr;
}

/// A column with nothing observed keeps its `centre`.
Vector column_means(const Dataset& data, const Vector& centre, const Execution& execution) {
  ColumnMomentsPass pass(0);
  data.run(pass, execution);
  const ColumnMoments columns = pass.take();
  require_columns(columns.means.transpose(), centre.size());
  return (columns.counts.array() > 0).select(columns.origins + columns.means, centre);
}

/// Rows without kernel features need only the model of their own columns, which has far fewer gaps to fill.
Matrix transform_staged(const Verifier::Chain& chain, Matrix staged) {
  const std::vector<Index> lacking = rows_without_features(chain.stages, staged);
  if (lacking.empty()) return chain.model.transform(staged, kSerial);
  const LeadingModel leading = leading_model(chain.model, last_kernel_features(chain.stages)->centre.size());
  const Matrix own = leading.model.transform(Matrix(staged.leftCols(leading.model.columns())), kSerial);
  for (const Index i : lacking) staged.row(i) = chain.model.parameters().mean;
  Matrix result = chain.model.transform(staged, kSerial);
  result(lacking, leading.directions) = own(lacking, Eigen::all);
  return result;
}

}  // namespace

Verifier::Verifier(Chain chain)
    : chain_(std::make_shared<const Chain>(std::move(chain))),
      columns_(input_columns(chain_->stages, chain_->model.columns())) {
  if (chain_->population && !chain_->population->is_valid(columns_))
    fail("the record of the training population does not fit the model");
  if (!(chain_->session_correlation >= 0 && chain_->session_correlation <= 1))
    fail(mention::option("session_correlation"), " is from 0 to 1");
  if (const auto& linkage = chain_->linkage;
      linkage &&
      !(linkage->correlation >= 0 && linkage->correlation <= 1 && std::isfinite(linkage->threshold)))
    fail("a linkage needs a correlation from 0 to 1 and a finite threshold");
}

Verifier::Verifier(JointBayesian model) : Verifier(Chain{{}, std::move(model)}) {}

Matrix Verifier::transform(Rows rows, const Execution& execution) const {
  Matrix result(rows.rows(), model().directions());
  require_columns(rows, columns());
  for_each_tile(execution, rows.rows(), 256, [&](Index first, Index count, int) {
    Matrix staged = staged_rows(chain().stages, rows.slice(first, count), first);
    try {
      result.middleRows(first, count) = transform_staged(chain(), std::move(staged));
    } catch (const InvalidRow& error) {
      throw error.at(first + error.row());
    }
  });
  return result;
}

Verifier Verifier::calibrated_by(ScoreCalibration calibration) const {
  Chain changed = chain();
  changed.calibration = std::move(calibration);
  return Verifier(std::move(changed));
}

Verifier Verifier::with_calibration(const Calibration& calibration) const {
  const ScoreCalibration::Parameters& own = chain().calibration.parameters();
  return calibrated_by(
      ScoreCalibration({.line = calibration, .may_bend = own.may_bend, .information = own.information}));
}

Verifier Verifier::bounded() const { return calibrated_by(calibration().clipped()); }

Verifier Verifier::recalibrate(std::span<const double> scores, std::span<const bool> is_target) const {
  return calibrated_by(calibration().recalibrated(scores, is_target));
}

Verifier Verifier::adapt(const Dataset& data, const AdaptationOptions& options,
                         const Execution& execution) const {
  if (!(options.within_share >= 0 && options.between_share >= 0))
    fail("an adaptation's shares cannot be negative");
  Chain adapted = chain();
  // These were the old domain's.
  adapted.population = nullptr;
  adapted.held_out.reset();
  adapted.calibration = calibration().without_validation();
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
  return a.pooling == b.pooling && a.rescaling == b.rescaling && a.calibration.scores_like(b.calibration) &&
         a.session_correlation == b.session_correlation && same_stages(a.stages, b.stages) &&
         (&ours == &theirs ||
          (same_values(ours.mean, theirs.mean) && same_values(ours.projection, theirs.projection) &&
           same_values(ours.basis, theirs.basis) &&
           same_values(ours.between_variances, theirs.between_variances) &&
           same_values(ours.residual_deviations, theirs.residual_deviations)));
}

}  // namespace lingauss
