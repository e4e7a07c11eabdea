#include "tuning/search/candidates.h"

#include <cmath>
#include <utility>

#include "identity/fit/diagnostics.h"

namespace lingauss {
namespace {

/// Relative to the largest, a smaller variance is the rounding of an eigendecomposition.
constexpr double kNullAxis = 1e-13;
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

UnshrunkFit fit_moments(const Moments& moments, const JointBayesianOptions& options, Index most_em_axes,
                        const Execution& execution) {
  const Index size = moments.within.rows();
  const bool has_repeats = size <= most_em_axes && moments.between.samples() - moments.between.identities() >=
                                                       static_cast<double>(size);
  const std::optional<Matrix> lower = has_repeats ? well_conditioned_factor(moments.within) : std::nullopt;
  auto [mean, within, loadings, estimate] =
      lower ? estimate_covariances(moments, *lower, options, execution) : unbiased_covariances(moments);
  auto [values, axes] = symmetric_eigen(std::move(within));
  UnshrunkFit fit{.mean = std::move(mean),
                  .within = values.cwiseMax(kNullAxis * values[0]),
                  .loadings = multiply(loadings, axes, execution),
                  .noise_share = lower ? 0 : moments.between.mean_inverse_samples(),
                  .unseen_within = kSingularFloor * values.mean(),
                  .estimate = std::move(estimate)};
  fit.axes = std::move(axes);
  if (!lower) fit.within.array() += fit.unseen_within;
  // Woodbury's identity multiplies by L twice, and the dense form by one square matrix.
  if (2 * fit.loadings.rows() >= size) fit.dense_loadings = gram(fit.loadings, execution);
  return fit;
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

ShrunkModel::ShrunkModel(const UnshrunkFit& unshrunk, const Choices& choices) : fit(unshrunk) {
  // Each covariance becomes (1 - weight) itself + weight target, with the target scaled to its own trace.
  const auto directions = static_cast<double>(fit.within.size() + fit.unseen);
  const double within_trace = fit.within.sum() + static_cast<double>(fit.unseen) * fit.unseen_within;
  const double kept = 1 - choices.within_shrinkage;
  const double added = choices.within_shrinkage * within_trace / directions;
  within = kept * fit.within.array() + added;
  unseen_within = kept * fit.unseen_within + added;

  const double between_trace = std::max(0.0, fit.loadings.squaredNorm() - fit.noise_share * within_trace);
  const double moved = choices.between_shrinkage * between_trace;
  const bool to_total = choices.between_target == BetweenTarget::total;
  const double of_total = to_total ? moved / (between_trace + within_trace) : 0;
  const double of_identity = to_total ? 0 : moved / directions;
  loading_weight = 1 - choices.between_shrinkage + of_total;
  // The means' own noise is taken out as far as B stays a covariance.
  const double of_within = of_total - loading_weight * fit.noise_share;
  between = (of_identity + of_within * fit.within.array()).max(0.0);
  unseen_between = std::max(0.0, of_identity + of_within * fit.unseen_within);
}

Candidates::Candidates(Moments moments, const Preprocessing& preprocessing,
                       const JointBayesianOptions& options, const Execution& execution, Index most_em_axes)
    : moments_(std::move(moments)),
      preprocessing_(preprocessing),
      options_(options),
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
  if (repeats() >= static_cast<double>(width()) &&
      variances_.minCoeff() > kNullAxis * variances_.maxCoeff() && well_conditioned_factor(moments_.within)) {
    return;
  }
  const Vector& values = principal(execution).spectrum.values;
  usable_ = (values.array() > kNullAxis * values[0]).count();
}

const Candidates::Principal& Candidates::principal(const Execution& execution) {
  if (!principal_) {
    Spectrum spectrum = symmetric_eigen(moments_.within / moments_.between.samples() +
                                        covariance_of(moments_.between.weighted_gram(1, execution)));
    Moments rotated = in_coordinates(
        moments_, {.origin = Vector::Zero(width()), .projection = spectrum.vectors}, execution);
    principal_ = std::make_unique<Principal>(Principal{std::move(spectrum), std::move(rotated)});
  }
  return *principal_;
}

const UnshrunkFit& Candidates::fit(Index components, const Execution& execution) {
  const Index directions = std::min(components, usable_ + preprocessing_.unseen_directions);
  if (const auto known = fits_.find(directions); known != fits_.end()) return known->second;
  const Index size = std::min(directions, usable_);
  UnshrunkFit result;
  if (size == width()) {
    result = fit_moments(moments_, options_, most_em_axes_, execution);
  } else {
    const auto& [spectrum, all] = principal(execution);
    result = fit_moments({all.within.topLeftCorner(size, size),
                          {all.between.means.leftCols(size), all.between.units, all.between.groups}},
                         options_, most_em_axes_, execution);
    result.mean = multiply_vector(spectrum.vectors.leftCols(size), result.mean);
    result.axes = multiply(spectrum.vectors.leftCols(size), result.axes, execution);
  }
  result.unseen = directions - size;
  return fits_.emplace(directions, std::move(result)).first->second;
}

JointBayesian Candidates::model(const Choices& choices, const Execution& execution) {
  const ShrunkModel shrunk(fit(choices.components, execution), choices);
  const UnshrunkFit& base = shrunk.fit;
  // Scaling the axes makes W = I, and the eigenvectors of B then finish the diagonal form.
  const Vector deviations = shrunk.within.cwiseSqrt();
  const Vector whiten = deviations.cwiseInverse();
  Matrix between = shrunk.loading_weight * gram(Matrix(base.loadings * whiten.asDiagonal()), execution);
  between.diagonal() += shrunk.between.cwiseQuotient(shrunk.within);
  const auto [psi, vectors] = symmetric_eigen(std::move(between));
  DiagonalForm form{base.mean, multiply(base.axes, Matrix(whiten.asDiagonal() * vectors), execution),
                    multiply(base.axes, Matrix(deviations.asDiagonal() * vectors), execution),
                    psi.cwiseMax(0)};

  const Matrix& axes = preprocessing_.axes;
  if (axes.size() > 0) form = DiagonalForm{Vector::Zero(axes.rows()), axes, axes}.then(form, execution);
  if (base.unseen > 0) {
    add_uniform_directions(form, orthogonal_complement(axes).leftCols(base.unseen), shrunk.unseen_within,
                           shrunk.unseen_between);
  }
  return to_model(std::move(form), Vector::Constant(preprocessing_.columns, residual_deviation(base)));
}

bool Candidates::identities_seem_alike(const Execution& execution) const {
  if (repeats() <= static_cast<double>(usable_)) return false;
  if (usable_ == width()) return !identities_differ(moments_, execution);
  const DiagonalForm usable{.origin = Vector::Zero(width()),
                            .projection = principal_->spectrum.vectors.leftCols(usable_)};
  return !identities_differ(in_coordinates(moments_, usable, execution), execution);
}

/// The spread that a model leaves in each direction outside its axes.
double Candidates::residual_deviation(const UnshrunkFit& fit) const {
  // Directions that are left out because they are still, such as a column's copy, are all but exact.
  constexpr double kExactVariance = 1e-8;
  const Index size = fit.axes.cols();
  const Index columns = preprocessing_.columns;
  const double samples = moments_.between.samples();
  const bool are_unseen = static_cast<double>(size) >= samples - 1;
  if (are_unseen) return std::sqrt(variances_.sum() / static_cast<double>(columns));
  double energy = static_cast<double>(columns - width()) * preprocessing_.outside_variance;
  if (size < width()) energy += principal_->spectrum.values.tail(width() - size).cwiseMax(0).sum();
  return std::sqrt(std::max(kExactVariance * moments_.within.diagonal().mean() / samples,
                            energy / static_cast<double>(std::max<Index>(columns - size, 1))));
}

}  // namespace lingauss
