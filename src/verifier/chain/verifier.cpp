#include "lingauss/verifier.h"

#include <cmath>

#include "base/checks.h"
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

Verifier::Verifier(JointBayesian model)
    : Verifier(Chain{.model = std::move(model), .calibration = ScoreCalibration({.may_soften = true})}) {}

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
  return calibrated_by(ScoreCalibration({.line = calibration,
                                         .may_bend = own.may_bend,
                                         .may_soften = own.may_soften,
                                         .information = own.information}));
}

Verifier Verifier::bounded() const { return calibrated_by(calibration().clipped()); }

Verifier Verifier::recalibrate(std::span<const double> scores, std::span<const bool> is_target) const {
  return calibrated_by(calibration().recalibrated(scores, is_target));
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
