#include "tuning/search/candidates.h"

#include <cmath>
#include <utility>

#include "identity/fit/diagnostics.h"

namespace lingauss {
namespace {

/// What a singular W gets in every direction, relative to its mean variance, so that it can be inverted.
constexpr double kSingularFloor = 1e-6;

/// The Cholesky factor of a scatter, unless some column is all but a combination of those before it.
std::optional<Matrix> well_conditioned_factor(const Matrix& scatter) {
  constexpr double kSingularPivot = 1e-10;
  Matrix lower = scatter;
  if (try_cholesky(lower) &&
      (lower.diagonal().array().square() > kSingularPivot * scatter.diagonal().array()).all()) {
    return lower;
  }
  return std::nullopt;
}

/// With a singular scatter the likelihood has no maximum. The unbiased estimates are defined all the same.
Covariances unbiased_covariances(const Moments& moments) {
  const GroupedMeans& between = moments.between;
  const Vector mean = between.average();
  return {mean,
          moments.within / (between.samples() - between.identities()),
          (between.means - between.units.lazyProduct(mean.transpose())) / std::sqrt(between.identities()),
          {.iterations = 1}};
}

/// `lower` is the scatter's `well_conditioned_factor`, if that is known.
UnshrunkFit fit_moments(const Moments& moments, std::optional<Matrix> lower,
                        const JointBayesianOptions& options, Index most_em_axes, const Execution& execution) {
  const Index size = moments.within.rows();
  const bool has_repeats = size <= most_em_axes && moments.between.samples() - moments.between.identities() >=
                                                       static_cast<double>(size);
  if (has_repeats && !lower) lower = well_conditioned_factor(moments.within);
  const bool has_maximum = has_repeats && lower;
  auto [mean, within, loadings, estimate] =
      has_maximum ? estimate_covariances(moments, *lower, options, execution) : unbiased_covariances(moments);
  UnshrunkFit fit{.mean = std::move(mean),
                  .within = std::move(within),
                  .loadings = std::move(loadings),
                  .estimate = std::move(estimate)};
  fit.unseen_within = kSingularFloor * fit.within.diagonal().mean();
  if (has_maximum) return fit;
  auto [values, axes] = symmetric_eigen(std::move(fit.within));
  fit.within = (values.array().max(kNullAxis * values[0]) + fit.unseen_within).matrix().asDiagonal();
  fit.loadings = multiply(fit.loadings, axes, execution);
  fit.axes = std::move(axes);
  fit.noise_share = moments.between.mean_inverse_samples();
  return fit;
}

/// `diagonalize` for B = L'L, with no eigenproblem larger than the `loadings` L have rows.
DiagonalForm diagonalize_low_rank(const Matrix& loadings, Matrix within, const Execution& execution) {
  const Index rank = loadings.rows();
  const Matrix lower = cholesky(std::move(within));
  Matrix whitened = loadings.transpose();
  solve_lower(lower, whitened);
  const auto [span, upper] = thin_qr(whitened);
  const Spectrum inner = symmetric_eigen(gram(upper.transpose(), execution));
  Matrix vectors(lower.rows(), lower.rows());
  vectors.leftCols(rank) = multiply(span, inner.vectors, execution);
  vectors.rightCols(lower.rows() - rank) = orthogonal_complement(span);
  DiagonalForm form{.basis = multiply(lower, vectors, execution), .psi = Vector::Zero(lower.rows())};
  form.psi.head(rank) = inner.values.cwiseMax(0);
  solve_lower_transposed(lower, vectors);
  form.projection = std::move(vectors);
  return form;
}

/// Adds directions with the same W and B each, and keeps psi in descending order.
void add_uniform_directions(DiagonalForm& form, const Eigen::Ref<const Matrix>& axes, double within,
                            double between) {
  const Index before = (form.psi.array() > between / within).count();
  const Index after = form.psi.size() - before;
  const auto widened = [&](const Matrix& columns, double scale) {
    Matrix wider(columns.rows(), columns.cols() + axes.cols());
    wider << columns.leftCols(before), scale * axes, columns.rightCols(after);
    return wider;
  };
  form.projection = widened(form.projection, 1 / std::sqrt(within));
  form.basis = widened(form.basis, std::sqrt(within));
  Vector psi(form.projection.cols());
  psi << form.psi.head(before), Vector::Constant(axes.cols(), between / within), form.psi.tail(after);
  form.psi = std::move(psi);
}

}  // namespace

FitSizes::FitSizes(const UnshrunkFit& fit)
    : directions(static_cast<double>(fit.within.rows() + fit.unseen)),
      within_trace(fit.within.trace() + static_cast<double>(fit.unseen) * fit.unseen_within),
      between_trace(std::max(0.0, fit.loadings.squaredNorm() - fit.noise_share * within_trace)),
      noise_share(fit.noise_share) {}

// Each covariance becomes (1 - weight) itself + weight target, with the target scaled to its own trace.
ShrinkageWeights::ShrinkageWeights(const FitSizes& fit, const Choices& choices)
    : kept(1 - choices.within_shrinkage),
      added(choices.within_shrinkage * fit.within_trace / fit.directions) {
  const double moved = choices.between_shrinkage * fit.between_trace;
  const bool to_total = choices.between_target == BetweenTarget::total;
  const double of_total = to_total ? moved / (fit.between_trace + fit.within_trace) : 0;
  of_identity = to_total ? 0 : moved / fit.directions;
  of_loadings = 1 - choices.between_shrinkage + of_total;
  of_within = of_total - of_loadings * fit.noise_share;
}

Spectrum principal_axes(const Moments& moments, const Execution& execution) {
  return symmetric_eigen(moments.within / moments.between.samples() +
                         covariance_of(moments.between.weighted_gram(1, execution)));
}

Candidates::Candidates(Moments moments, const Preprocessing& preprocessing, const Execution& execution,
                       Index most_em_axes)
    : moments_(std::move(moments)),
      preprocessing_(preprocessing),
      most_em_axes_(most_em_axes),
      usable_(width()) {
  if (!(moments_.within.trace() > 0)) {
    throw SingularCovariance(
        "no column varies within an identity, so within-identity variation cannot be learned. "
        "Are the samples of each identity copies of one another?");
  }
  const GroupedMeans& between = moments_.between;
  const double samples = between.samples();
  Vector sums = Vector::Zero(width());
  Vector squares = moments_.within.diagonal();
  for (const auto& [count, identities, first, size] : between.groups) {
    const auto means = between.means.middleRows(first, size);
    sums += count * multiply_vector(means.transpose(), between.units.segment(first, size));
    squares += count * means.colwise().squaredNorm().transpose();
  }
  variances_ = squares / samples - (sums / samples).cwiseAbs2();

  // Where the rows are too few to fill the space, the rest of it is unseen and not empty. Shrinkage gives it
  // a variance, so it stays. Otherwise directions in which no row has anything are left out.
  const bool is_unfilled = samples - 1 < static_cast<double>(width() + preprocessing.unseen_directions);
  if (is_unfilled && preprocessing.keeps_every_direction()) return;
  if (repeats() >= static_cast<double>(width()) && variances_.minCoeff() > kNullAxis * variances_.maxCoeff())
    lower_ = well_conditioned_factor(moments_.within);
  if (lower_) return;
  const Vector& values = spectrum(execution).values;
  usable_ = (values.array() > kNullAxis * values[0]).count();
}

const Spectrum& Candidates::spectrum(const Execution& execution) {
  if (spectrum_.values.size() == 0) spectrum_ = principal_axes(moments_, execution);
  return spectrum_;
}

const Moments& Candidates::principal(Index size, const Execution& execution) {
  if (principal_.within.rows() < size) {
    principal_ = in_coordinates(
        moments_, {.origin = Vector::Zero(width()), .projection = spectrum(execution).vectors.leftCols(size)},
        execution);
  }
  return principal_;
}

UnshrunkFit Candidates::fit(Index components, const JointBayesianOptions& options,
                            const Execution& execution) {
  const Index size = std::min(components, usable_);
  UnshrunkFit result;
  if (size == width()) {
    result = fit_moments(moments_, std::exchange(lower_, {}), options, most_em_axes_, execution);
  } else {
    const auto& [within, between] = principal(size, execution);
    result = fit_moments(
        {within.topLeftCorner(size, size), {between.means.leftCols(size), between.units, between.groups}}, {},
        options, most_em_axes_, execution);
    const auto axes = spectrum_.vectors.leftCols(size);
    result.mean = multiply_vector(axes, result.mean);
    result.axes = result.axes.size() > 0 ? multiply(axes, result.axes, execution) : Matrix(axes);
  }
  result.unseen = directions(components) - size;
  return result;
}

JointBayesian Candidates::model(const UnshrunkFit& fit, const Choices& choices, Purpose purpose,
                                const Execution& execution) const {
  const ShrinkageWeights shrinkage(FitSizes(fit), choices);
  Matrix within = shrinkage.kept * fit.within;
  Matrix between = shrinkage.of_within * fit.within;
  for (Index j = 0; j < within.rows(); ++j) {
    within(j, j) = shrinkage.within(fit.within(j, j));
    between(j, j) = shrinkage.between(fit.within(j, j));
  }
  const bool has_low_rank = between.diagonal().maxCoeff() == 0 && fit.loadings.rows() < within.rows();
  const Matrix loadings = std::sqrt(shrinkage.of_loadings) * fit.loadings;
  DiagonalForm form;
  if (has_low_rank) {
    form = diagonalize_low_rank(loadings, std::move(within), execution);
  } else {
    between += gram(loadings, execution);
    form = diagonalize({}, std::move(between), std::move(within), execution);
  }
  form.origin = fit.mean;
  if (fit.axes.size() > 0) {
    form.projection = multiply(fit.axes, form.projection, execution);
    form.basis = multiply(fit.axes, form.basis, execution);
  }

  const Matrix& axes = preprocessing_.axes;
  if (axes.size() > 0) form = DiagonalForm{Vector::Zero(axes.rows()), axes, axes}.then(form, execution);
  if (fit.unseen > 0) {
    add_uniform_directions(form, orthogonal_complement(axes).leftCols(fit.unseen),
                           shrinkage.within(fit.unseen_within), shrinkage.between(fit.unseen_within));
  }
  Vector deviations = Vector::Constant(preprocessing_.columns, residual_deviation(fit));
  if (purpose == Purpose::keeping) return to_model(std::move(form), std::move(deviations));
  zero_negligible(form.psi);
  return JointBayesian({std::move(form.origin), std::move(form.projection), std::move(form.basis),
                        std::move(form.psi), std::move(deviations)});
}

bool Candidates::identities_seem_alike(const Execution& execution) const {
  if (repeats() <= static_cast<double>(usable_)) return false;
  if (usable_ == width()) return !identities_differ(moments_, execution);
  const DiagonalForm usable{.origin = Vector::Zero(width()),
                            .projection = spectrum_.vectors.leftCols(usable_)};
  return !identities_differ(in_coordinates(moments_, usable, execution), execution);
}

/// The spread that a model leaves in each direction outside its axes.
double Candidates::residual_deviation(const UnshrunkFit& fit) const {
  // Directions that are left out because they are still, such as a column's copy, are all but exact.
  constexpr double kExactVariance = 1e-8;
  const Index size = fit.within.rows();
  const Index columns = preprocessing_.columns;
  const double samples = moments_.between.samples();
  const bool are_unseen = static_cast<double>(size) >= samples - 1;
  if (are_unseen) return std::sqrt(variances_.sum() / static_cast<double>(columns));
  double energy = static_cast<double>(columns - width()) * preprocessing_.outside_variance;
  if (size < width()) energy += spectrum_.values.tail(width() - size).cwiseMax(0).sum();
  return std::sqrt(std::max(kExactVariance * moments_.within.diagonal().mean() / samples,
                            energy / static_cast<double>(std::max<Index>(columns - size, 1))));
}

}  // namespace lingauss
