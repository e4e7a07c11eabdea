#include "identity/estimator.h"

#include <cmath>
#include <numbers>

namespace lingauss {
namespace {

Vector shrinkage(const Vector& psi, double samples) { return (1 + samples * psi.array()).inverse(); }

/// Each mean z replaced by its expected variation, c z with c = 1 / (1 + n psi).
GroupedMeans expected_variations(const GroupedMeans& between, const Vector& psi) {
  GroupedMeans variations = between;
  for (const auto& group : between.groups) {
    variations.means.middleRows(group.first, group.size) *= shrinkage(psi, group.samples).asDiagonal();
  }
  return variations;
}

/// Iterates from `start`, in whose coordinates `moments` are.
Estimate iterate(Moments moments, Frame start, const JointBayesianOptions& options, double cells,
                 const Execution& execution) {
  const bool exact = options.method == JointBayesianMethod::em;
  const int limit = iteration_limit(options);
  Estimate result{std::move(start), {}, 0, !exact};
  result.history.push_back(log_likelihood(moments, result.frame));
  while (result.iterations < limit) {
    const Frame next = (exact ? em_step : paper_step)(moments, result.frame.psi, execution);
    moments = in_frame(moments, next, execution);
    result.frame = result.frame.then(next, execution);
    result.history.push_back(log_likelihood(moments, result.frame));
    poll(execution, {"EM steps", ++result.iterations});
    if (exact && result.history.back() - result.history.end()[-2] < options.tolerance * cells) {
      result.converged = true;
      break;
    }
  }
  return result;
}

Frame moments_from_scatter(Frame frame, const GroupedMeans& between) {
  const double identities = between.identities();
  const double unbias = between.samples() / (between.samples() - identities);
  const double noise = between.mean_inverse_samples();
  frame.projection /= std::sqrt(unbias);
  frame.basis *= std::sqrt(unbias);
  frame.log_within += static_cast<double>(frame.psi.size()) * std::log(unbias);
  // EM never leaves 0, so a direction that seems to have no identity in it keeps a share of its scatter.
  frame.psi = (frame.psi.array() / unbias - noise).max(0.02 * frame.psi.array() / unbias);
  return frame;
}

Frame unit_frame(const Vector& psi) {
  const Matrix unit = Matrix::Identity(psi.size(), psi.size());
  return {Vector::Zero(psi.size()), unit, unit, psi};
}

}  // namespace

int iteration_limit(const JointBayesianOptions& options) {
  return options.max_iterations.value_or(options.method == JointBayesianMethod::paper ? 5 : 1000);
}

Moments in_frame(const Moments& moments, const Frame& frame, const Execution& execution) {
  return {multiply(frame.projection.transpose(), multiply(moments.within, frame.projection, execution),
                   execution),
          moments.between.transformed(frame.origin, frame.projection, execution)};
}

double log_likelihood(const Moments& moments, const Frame& frame) {
  // An identity's mean is N(0, psi + 1/n), and independent of the scatter about it.
  const GroupedMeans& between = moments.between;
  double deviance =
      moments.within.trace() +
      between.samples() * (frame.log_within + frame.psi.size() * std::log(2 * std::numbers::pi));
  for (const auto& [samples, identities, first, size] : between.groups) {
    const Vector weights = samples * shrinkage(frame.psi, samples);
    deviance += identities * log_growth(frame.psi, samples);
    for (Index i = first; i < first + size; ++i) deviance += between.means.row(i).cwiseAbs2().dot(weights);
  }
  return -deviance / 2;
}

Frame scatter_estimate(const Moments& moments, const Execution& execution) {
  const GroupedMeans& between = moments.between;
  return diagonalize(between.average(), covariance_of(between.weighted_gram(0, execution)),
                     moments.within / between.samples(), execution);
}

Frame moment_estimate(const Moments& moments, const Execution& execution) {
  return moments_from_scatter(scatter_estimate(moments, execution), moments.between);
}

Frame em_step(const Moments& moments, const Vector& psi, const Execution& execution) {
  // Write an identity as sqrt(psi) y with y ~ N(0, I), and its mean as that plus e. Given the data, e has
  // mean c z, y has mean n sqrt(psi) c z, their variances are psi c and c, and their covariance is
  // -sqrt(psi) c. So three Gram matrices of c z hold every sum, and none is a small difference of large ones.
  const Index size = psi.size();
  const GroupedMeans variations = expected_variations(moments.between, psi);
  const Matrix first = variations.weighted_gram(1, execution);
  const Matrix second = variations.weighted_gram(2, execution);
  const Matrix third = variations.weighted_gram(3, execution);
  const Vector root = psi.cwiseSqrt();
  Vector spread = Vector::Zero(size);
  Vector weighted_spread = Vector::Zero(size);
  for (const auto& group : variations.groups) {
    spread += group.identities * shrinkage(psi, group.samples);
    weighted_spread += group.identities * group.samples * shrinkage(psi, group.samples);
  }

  // Regress e on [y, 1], with weights n.
  Matrix normal = Matrix::Zero(size + 1, size + 1);
  normal.topLeftCorner(size, size) = root.asDiagonal() * third.topLeftCorner(size, size) * root.asDiagonal();
  normal.diagonal().head(size) += weighted_spread;
  normal.row(size).head(size) = second.row(size).head(size) * root.asDiagonal();
  normal(size, size) = first(size, size);
  Matrix slopes(size + 1, size);
  slopes.topRows(size) = root.asDiagonal() * second.topLeftCorner(size, size);
  slopes.diagonal() -= root.cwiseProduct(weighted_spread);
  slopes.row(size) = first.row(size).head(size);
  const Matrix lower = cholesky(std::move(normal));
  solve_lower(lower, slopes);
  Matrix within = moments.within + first.topLeftCorner(size, size);
  within.diagonal() += psi.cwiseProduct(weighted_spread);
  add_gram(slopes, within, -1, execution);
  solve_lower_transposed(lower, slopes);
  slopes.diagonal() += root;  // Its top is now F', where an identity is F y.

  // The expansion: y gets the mean and covariance that it shows, and these are folded back into the model.
  const double identities = variations.identities();
  const Vector average = first.row(size).head(size) * root.asDiagonal() / identities;
  Matrix covariance = root.asDiagonal() * second.topLeftCorner(size, size) * root.asDiagonal() / identities -
                      average.lazyProduct(average.transpose());
  covariance.diagonal() += spread / identities;
  const auto loadings = slopes.topRows(size);
  return diagonalize(slopes.row(size).transpose() + multiply_vector(loadings.transpose(), average),
                     multiply(loadings.transpose(), multiply(covariance, loadings, execution), execution),
                     within / variations.samples(), execution);
}

Frame paper_step(const Moments& moments, const Vector& psi, const Execution& execution) {
  const GroupedMeans variations = expected_variations(moments.between, psi);
  GroupedMeans identities = moments.between;
  identities.means -= variations.means;
  return diagonalize(
      Vector::Zero(psi.size()), covariance_of(identities.weighted_gram(0, execution)),
      moments.within / variations.samples() + covariance_of(variations.weighted_gram(1, execution)),
      execution);
}

Estimate estimate(const Moments& moments, const JointBayesianOptions& options, const Execution& execution) {
  Frame frame = scatter_estimate(moments, execution);
  const Index size = frame.psi.size();
  const double samples = moments.between.samples();
  // The means span at most one direction fewer than there are identities. In the others the scatter
  // estimate is already the optimum, so only the span is iterated.
  const Index span = std::min(size, static_cast<Index>(moments.between.identities()) - 1);
  const Index rest = size - span;
  frame.psi.tail(rest).setZero();
  const Moments spanned{
      samples * Matrix::Identity(span, span),
      moments.between.transformed(frame.origin, frame.projection.leftCols(span), execution)};
  const double unexplained =
      -samples * (frame.log_within + static_cast<double>(rest) * (1 + std::log(2 * std::numbers::pi))) / 2;

  Frame start = unit_frame(frame.psi.head(span));
  if (options.method == JointBayesianMethod::scatter) {
    return {frame, {unexplained + log_likelihood(spanned, start)}, 1};
  }
  if (options.method == JointBayesianMethod::em) start = moments_from_scatter(start, spanned.between);
  Estimate result = iterate(in_frame(spanned, start, execution), start, options, samples * size, execution);
  for (double& value : result.history) value += unexplained;

  const Frame& inner = result.frame;
  frame.origin += multiply_vector(frame.basis.leftCols(span), inner.origin);
  frame.projection.leftCols(span) = multiply(frame.projection.leftCols(span), inner.projection, execution);
  frame.basis.leftCols(span) = multiply(frame.basis.leftCols(span), inner.basis, execution);
  frame.psi.head(span) = inner.psi;
  frame.log_within += inner.log_within;
  result.frame = std::move(frame);
  return result;
}

}  // namespace lingauss
