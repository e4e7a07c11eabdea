#include "identity/fit/adaptation.h"

#include "base/checks.h"
#include "identity/sets/diagonal_form.h"
#include "identity/sets/gaps.h"
#include "linalg/decompositions.h"
#include "linalg/products.h"

namespace lingauss {

DomainMoments::DomainMoments(JointBayesian model, Preparation prepare)
    : model_(std::move(model)),
      prepare_(std::move(prepare)),
      sums_(Matrix::Zero(model_.directions() + 1, model_.directions() + 1)) {}

void DomainMoments::add(const Block& block, const Execution& execution) {
  constexpr Index kTile = 4096;
  const Index size = model_.directions();
  for (Index first = 0; first < block.rows.rows(); first += kTile) {
    const Index count = std::min(kTile, block.rows.rows() - first);
    const Matrix rows = prepare_({block.rows.slice(first, count), {}, block.first_row + first});
    Matrix extended = Matrix::Ones(count, size + 1);
    try {
      extended.leftCols(size) = model_.transform(rows, execution);
    } catch (const InvalidRow& error) {
      throw error.at(block.first_row + first + error.row());
    }
    for (Index i = 0; i < count; ++i) {
      if (count_gaps(rows, i, 0) == 0) continue;
      const PartialRow partial = project_partial(model_, &rows(i, 0));
      if (partial.empty) {
        extended.row(i).setZero();
      } else {
        add_gram(complete(partial, model_.parameters().between_variances).spread,
                 sums_.topLeftCorner(size, size));
      }
    }
    add_gram(extended, sums_, 1, execution);
  }
}

void DomainMoments::merge(const Pass& other) { sums_ += dynamic_cast<const DomainMoments&>(other).sums_; }

void DomainMoments::exchange(Wire& /*wire*/) {
  fail("adaptation reads rows in memory or from a stream, not remote ones");
}

JointBayesian DomainMoments::adapted(double within_share, double between_share) const {
  const Index size = model_.directions();
  const double rows = sums_(size, size);
  if (rows < 2) fail("adaptation needs at least two rows");
  // Where the model's total covariance is I, the excess is the part of each eigenvalue above 1. The moments
  // are about the old mean, so the shift of the mean counts as variance, as it does in Kaldi.
  const Vector& psi = model_.parameters().between_variances;
  const Vector deviations = (1 + psi.array()).sqrt();
  const auto whiten = deviations.cwiseInverse().eval();
  const auto [values, vectors] =
      symmetric_eigen(whiten.asDiagonal() * sums_.topLeftCorner(size, size) * whiten.asDiagonal() / rows);
  const Matrix factor =
      deviations.asDiagonal() * vectors * (values.array() - 1).max(0.0).sqrt().matrix().asDiagonal();
  const Matrix excess = gram(factor.transpose());
  const DiagonalForm inner =
      diagonalize(sums_.row(size).head(size) / rows, Matrix(psi.asDiagonal()) + between_share * excess,
                  Matrix::Identity(size, size) + within_share * excess);
  return to_model(diagonal_form_of(model_).then(inner, kSerial), model_.parameters().residual_deviations);
}

}  // namespace lingauss
