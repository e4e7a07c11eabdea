#include "verifier/candidates.h"

#include <cmath>
#include <utility>

#include "identity/diagnostics.h"

namespace lingauss {
namespace {

constexpr double kNullAxis = 1e-13;
constexpr double kSingularPivot = 1e-10;

bool is_well_conditioned(const Matrix& scatter) {
  if (!(scatter.diagonal().minCoeff() > 0)) return false;
  const Vector scale = scatter.diagonal().cwiseSqrt().cwiseInverse();
  Matrix lower = scale.asDiagonal() * scatter * scale.asDiagonal();
  return try_cholesky(lower) && lower.diagonal().cwiseAbs2().minCoeff() > kSingularPivot;
}

/// (1 - weight) matrix + weight target, with the target scaled to the matrix's trace.
Matrix shrunk(const Matrix& matrix, const Matrix& target, double weight) {
  return (1 - weight) * matrix + weight * std::max(0.0, matrix.trace()) / target.trace() * target;
}

}  // namespace

Candidates::Candidates(const Moments& moments, bool is_every_column, const JointBayesianOptions& options,
                       const Execution& execution)
    : options_(options) {
  if (!(moments.within.trace() > 0)) {
    throw SingularCovariance(
        "no column varies within an identity, so within-identity variation cannot be learned. "
        "Are the samples of each identity copies of one another?");
  }
  const double samples = moments.between.samples();
  const Matrix sums = moments.between.weighted_gram(1, execution);
  origin_ = sums.row(sums.rows() - 1).head(moments.within.rows()) / samples;
  const auto [values, vectors] = symmetric_eigen(moments.within / samples + covariance_of(sums));
  Index kept = (values.array() > kNullAxis * values[0]).count();
  // Where the rows are too few to fill the space, the rest of it is unseen and not empty. Shrinkage gives
  // it a variance, so it stays.
  if (is_every_column && static_cast<double>(kept) >= samples - 1) kept = values.size();
  axes_ = vectors.leftCols(kept);
  variances_ = values.cwiseMax(0.0);
  moments_ = in_coordinates(moments, {.origin = origin_, .projection = axes_}, execution);
}

Candidates::Fit Candidates::fit(Index size, const Execution& execution) const {
  const GroupedMeans& all = moments_.between;
  const Moments moments{moments_.within.topLeftCorner(size, size),
                        {all.means.leftCols(size), all.units, all.groups}};
  const double freedom = all.samples() - all.identities();
  if (freedom >= static_cast<double>(size) && is_well_conditioned(moments.within)) {
    Estimate result = estimate(moments, options_, execution);
    const DiagonalForm form = std::exchange(result.form, {});
    const Matrix loadings = form.basis * form.psi.cwiseSqrt().asDiagonal();
    return {form.origin, gram(loadings.transpose(), execution), gram(form.basis.transpose(), execution),
            std::move(result)};
  }
  // With a singular scatter the likelihood has no maximum. The unbiased estimates are defined all the same.
  Matrix within = moments.within / freedom;
  Matrix between =
      covariance_of(moments.between.weighted_gram(0, execution)) - all.mean_inverse_samples() * within;
  within.diagonal().array() += 1e-6 * within.diagonal().mean();
  return {moments.between.average(), std::move(between), std::move(within), {.iterations = 1}};
}

DiagonalForm Candidates::form(const Choices& choices, const Execution& execution) {
  const Index size = std::min(choices.components, axes());
  if (!fits_.contains(size)) fits_.emplace(size, fit(size, execution));
  const auto& [mean, between, within, em] = fits_.at(size);
  const Matrix unit = Matrix::Identity(size, size);
  const Matrix target = choices.between_target == BetweenTarget::total ? between + within : unit;
  const DiagonalForm inner = diagonalize(mean, shrunk(between, target, choices.between_shrinkage),
                                         shrunk(within, unit, choices.within_shrinkage), execution);
  return DiagonalForm{origin_, axes_.leftCols(size), axes_.leftCols(size)}.then(inner, execution);
}

bool Candidates::identities_seem_alike(const Execution& execution) const {
  const double freedom = moments_.between.samples() - moments_.between.identities();
  return freedom > static_cast<double>(axes()) && !identities_differ(moments_, execution);
}

double Candidates::residual_deviation(Index components, Index beyond, double beyond_variance) const {
  const Index size = std::min(components, axes());
  const Index outside = variances_.size() - size + beyond;
  const double energy =
      variances_.tail(variances_.size() - size).sum() + static_cast<double>(beyond) * beyond_variance;
  // Directions that are left out because they are still, such as a column's copy, are all but exact.
  const double least = 1e-8 * moments_.within.diagonal().mean() / moments_.between.samples();
  const bool unseen = static_cast<double>(size) >= moments_.between.samples() - 1;
  if (unseen) return std::sqrt(variances_.sum() / static_cast<double>(variances_.size() + beyond));
  return std::sqrt(std::max(least, energy / static_cast<double>(std::max<Index>(outside, 1))));
}

}  // namespace lingauss
