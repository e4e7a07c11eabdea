#include "identity/fit/estimator.h"

#include <cmath>
#include <numbers>
#include <utility>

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

/// Complete rows need no E-step but a change of coordinates.
Iterate after_step(const Iterate& before, const DiagonalForm& step, const Execution& execution) {
  Iterate next{before.form.then(step, execution), in_coordinates(before.moments, step, execution)};
  next.log_likelihood = log_likelihood(next.moments, next.form);
  return next;
}

Estimate repeat_paper_step(Iterate current, int steps, const Execution& execution) {
  Estimate result{.history = {current.log_likelihood}};
  while (result.iterations < steps) {
    current = after_step(current, paper_step(current.moments, current.form.psi, execution), execution);
    result.history.push_back(current.log_likelihood);
    poll(execution, {"EM steps", ++result.iterations});
  }
  result.form = std::move(current.form);
  return result;
}

/// Fisher scoring where that gains, and otherwise EM, which cannot lose. Empty if neither gives a model.
std::optional<Iterate> best_step(const Iterate& current, const EStep& e_step, const StoppingTest& rule,
                                 bool tries_fisher, const Execution& execution) {
  const Vector& psi = current.form.psi;
  try {
    if (const auto step = tries_fisher ? fisher_step(current.moments, psi, execution) : std::nullopt) {
      // A tiny gain may be a jump across the maximum, so the slope or EM must confirm that little is left.
      const double least = rule.tolerance * rule.cells;
      Iterate next = e_step(current, step->form);
      if (next.log_likelihood - current.log_likelihood >= (step->gain_left < least ? 0 : least)) return next;
    }
  } catch (const SingularCovariance&) {  // NOLINT(bugprone-empty-catch): it overshot, and EM is next.
  }
  try {
    return e_step(current, em_step(current.moments, psi, execution));
  } catch (const SingularCovariance&) {
    return std::nullopt;
  }
}

DiagonalForm moments_from_scatter(DiagonalForm form, const GroupedMeans& between) {
  const double identities = between.identities();
  const double unbias = between.samples() / (between.samples() - identities);
  const double noise = between.mean_inverse_samples();
  form.projection /= std::sqrt(unbias);
  form.basis *= std::sqrt(unbias);
  form.log_within += static_cast<double>(form.psi.size()) * std::log(unbias);
  // EM never leaves 0, so a direction that seems to have no identity in it keeps a share of its scatter.
  constexpr double kLeastShare = 0.02;
  form.psi = (form.psi.array() / unbias - noise).max(kLeastShare * form.psi.array() / unbias);
  return form;
}

DiagonalForm unit_form(const Vector& psi) {
  const Matrix unit = Matrix::Identity(psi.size(), psi.size());
  return {Vector::Zero(psi.size()), unit, unit, psi};
}

}  // namespace

int iteration_limit(const JointBayesianOptions& options) {
  return options.max_iterations.value_or(options.method == JointBayesianMethod::paper ? 5 : 1000);
}

Moments in_coordinates(const Moments& moments, const DiagonalForm& form, const Execution& execution) {
  return {
      multiply(form.projection.transpose(), multiply(moments.within, form.projection, execution), execution),
      moments.between.transformed(form.origin, form.projection, execution)};
}

double log_likelihood(const Moments& moments, const DiagonalForm& form) {
  // An identity's mean is N(0, psi + 1/n), and independent of the scatter about it.
  const GroupedMeans& between = moments.between;
  double deviance = moments.within.trace() +
                    between.samples() * (form.log_within + form.psi.size() * std::log(2 * std::numbers::pi));
  for (const auto& [samples, identities, first, size] : between.groups) {
    const Vector weights = samples * shrinkage(form.psi, samples);
    deviance += identities * log_growth(form.psi, samples);
    for (Index i = first; i < first + size; ++i) deviance += between.means.row(i).cwiseAbs2().dot(weights);
  }
  return -deviance / 2;
}

DiagonalForm scatter_estimate(const Moments& moments, const Execution& execution) {
  const GroupedMeans& between = moments.between;
  return diagonalize(between.average(), covariance_of(between.weighted_gram(0, execution)),
                     moments.within / between.samples(), execution);
}

DiagonalForm moment_estimate(const Moments& moments, const Execution& execution) {
  return moments_from_scatter(scatter_estimate(moments, execution), moments.between);
}

DiagonalForm em_step(const Moments& moments, const Vector& psi, const Execution& execution) {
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

std::optional<FisherStep> fisher_step(const Moments& moments, const Vector& psi, const Execution& execution) {
  // An identity's mean z has the diagonal precision a = 1 / (psi + 1/n). So the information has a 2 x 2 block
  // for each pair of entries (B_ij, W_ij), and nothing between the blocks:
  //   I_BB = sum a_i a_j,   I_BW = sum a_i a_j / n,   I_WW = sum a_i a_j / n^2 + N - K.
  const Index size = psi.size();
  const GroupedMeans variations = expected_variations(moments.between, psi);
  const double repeats = variations.samples() - variations.identities();
  Matrix precisions(variations.groups.size(), size);
  Vector identities(precisions.rows());
  Vector samples(precisions.rows());
  for (Index g = 0; g < precisions.rows(); ++g) {
    identities[g] = variations.groups[g].identities;
    samples[g] = variations.groups[g].samples;
    precisions.row(g) = samples[g] * shrinkage(psi, samples[g]);
  }
  const auto weights = [&](int power) { return Vector(identities.array() / samples.array().pow(power)); };
  const auto information = [&](int power) {
    return gram(Matrix(weights(power).cwiseSqrt().asDiagonal() * precisions));
  };
  const Matrix mixed = information(1);
  const Matrix of_within = information(2).array() + repeats;

  // Twice the gradients are sum (a z)(a z)' - a for B, and S - (N - K) I + sum ((a z)(a z)' - a) / n for W.
  const Matrix first = variations.weighted_gram(1, execution);
  const Vector total_precision = multiply_vector(precisions.transpose(), identities);
  Matrix within_slope = moments.within + first.topLeftCorner(size, size);
  within_slope.diagonal().array() -= multiply_vector(precisions.transpose(), weights(1)).array() + repeats;
  Matrix between = variations.weighted_gram(2, execution).topLeftCorner(size, size);
  between.diagonal() -= total_precision;

  // With W eliminated, B's information at ij is at most (s_i s_j)^2, where s_i^4 is that at ii. Under that
  // bound the best positive semi-definite B comes from clipping the eigenvalues of s B s.
  const Matrix coupling = mixed.cwiseQuotient(of_within);
  const Matrix of_between = information(0) - coupling.cwiseProduct(mixed);
  const Vector scale = of_between.diagonal().array().pow(0.25);
  const Matrix scales = scale.lazyProduct(scale.transpose());
  between -= coupling.cwiseProduct(within_slope);
  const Vector mean_slope = first.row(size).head(size);
  const double gain_left = between.cwiseAbs2().cwiseQuotient(of_between).sum() / 4 +
                           within_slope.cwiseAbs2().cwiseQuotient(of_within).sum() / 4 +
                           mean_slope.cwiseAbs2().cwiseQuotient(total_precision).sum() / 2;
  between = between.cwiseQuotient(scales);
  between.diagonal() += psi.cwiseProduct(scales.diagonal());
  if (!between.allFinite()) return std::nullopt;
  if (Matrix lower = between; !try_cholesky(lower)) {
    const auto [values, vectors] = symmetric_eigen(std::move(between));
    between = gram((vectors * values.cwiseMax(0).cwiseSqrt().asDiagonal()).eval().transpose(), execution);
  }
  between = between.cwiseQuotient(scales);

  // dW = (gradient - I_BW dB) / I_WW
  Matrix within = within_slope.cwiseQuotient(of_within) - coupling.cwiseProduct(between);
  within.diagonal().array() += 1 + coupling.diagonal().cwiseProduct(psi).array();
  if (Matrix lower = within; !try_cholesky(lower)) return std::nullopt;
  return FisherStep{.form = diagonalize(mean_slope.cwiseQuotient(total_precision), std::move(between),
                                        std::move(within), execution),
                    .gain_left = gain_left};
}

Estimate maximize_likelihood(Iterate current, const EStep& e_step, const StoppingTest& rule,
                             const Execution& execution) {
  // In nats for each cell. Columns that all but depend on one another leave 1e-8 of rounding.
  constexpr double kRoundingLoss = 1e-6;
  // Far from the maximum EM gains as much, and spares a decomposition. But it takes one more pass over the
  // means, which costs more where they are many.
  constexpr Index kManyMeansForAColumn = 8;
  const Matrix& means = current.moments.between.means;
  const int first_em_steps = means.rows() > kManyMeansForAColumn * means.cols() ? 0 : 2;
  Estimate result{.history = {current.log_likelihood}, .converged = false};
  while (!result.converged && result.iterations < rule.max_iterations) {
    // Under a prior, the likelihood cannot tell whether a step overshot.
    const bool tries_fisher = result.iterations >= first_em_steps && !rule.is_penalized;
    std::optional<Iterate> next = best_step(current, e_step, rule, tries_fisher, execution);
    double gain = next ? (next->log_likelihood - current.log_likelihood) / rule.cells : std::nan("");
    if (rule.is_penalized) gain = std::abs(gain);
    result.step_failed = !std::isfinite(gain) || gain < -kRoundingLoss;
    if (!next || result.step_failed) break;
    result.converged = gain < rule.tolerance;
    current = std::move(*next);
    result.history.push_back(current.log_likelihood);
    poll(execution, {"EM steps", ++result.iterations});
  }
  result.form = std::move(current.form);
  return result;
}

DiagonalForm paper_step(const Moments& moments, const Vector& psi, const Execution& execution) {
  const GroupedMeans variations = expected_variations(moments.between, psi);
  GroupedMeans identities = moments.between;
  identities.means -= variations.means;
  return diagonalize(
      Vector::Zero(psi.size()), covariance_of(identities.weighted_gram(0, execution)),
      moments.within / variations.samples() + covariance_of(variations.weighted_gram(1, execution)),
      execution);
}

Estimate estimate(const Moments& moments, const JointBayesianOptions& options, const Execution& execution) {
  DiagonalForm form = scatter_estimate(moments, execution);
  const Index size = form.psi.size();
  const double samples = moments.between.samples();
  // The means span at most one direction fewer than there are identities. In the others the scatter
  // estimate is already the optimum, so only the span is iterated.
  const Index span = std::min(size, static_cast<Index>(moments.between.identities()) - 1);
  const Index rest = size - span;
  form.psi.tail(rest).setZero();
  Moments spanned{samples * Matrix::Identity(span, span),
                  moments.between.transformed(form.origin, form.projection.leftCols(span), execution)};
  const double unexplained =
      -samples * (form.log_within + static_cast<double>(rest) * (1 + std::log(2 * std::numbers::pi))) / 2;

  DiagonalForm start = unit_form(form.psi.head(span));
  if (options.method == JointBayesianMethod::scatter) {
    return {form, {unexplained + log_likelihood(spanned, start)}, 1};
  }
  if (options.method == JointBayesianMethod::em) start = moments_from_scatter(start, spanned.between);
  // The start only rescales the coordinates.
  const Vector scale = start.projection.diagonal();
  spanned.within.diagonal().array() *= scale.array().square();
  spanned.between.means *= scale.asDiagonal();
  Iterate first{start, std::move(spanned)};
  first.log_likelihood = log_likelihood(first.moments, start);
  const EStep e_step = [&](const Iterate& before, const DiagonalForm& step) {
    return after_step(before, step, execution);
  };
  const StoppingTest rule{options.tolerance, samples * static_cast<double>(size), iteration_limit(options)};
  Estimate result = options.method == JointBayesianMethod::em
                        ? maximize_likelihood(std::move(first), e_step, rule, execution)
                        : repeat_paper_step(std::move(first), rule.max_iterations, execution);
  for (double& value : result.history) value += unexplained;

  const DiagonalForm& inner = result.form;
  form.origin += multiply_vector(form.basis.leftCols(span), inner.origin);
  form.projection.leftCols(span) = multiply(form.projection.leftCols(span), inner.projection, execution);
  form.basis.leftCols(span) = multiply(form.basis.leftCols(span), inner.basis, execution);
  form.psi.head(span) = inner.psi;
  form.log_within += inner.log_within;
  result.form = std::move(form);
  return result;
}

Covariances estimate_covariances(const Moments& moments, const Matrix& lower, JointBayesianOptions options,
                                 const Execution& execution) {
  const auto loadings_of = [](const Matrix& basis, const Vector& psi) {
    const Index rank = (psi.array() > 0).count();
    return Matrix(psi.head(rank).cwiseSqrt().asDiagonal() * basis.leftCols(rank).transpose());
  };
  const GroupedMeans& between = moments.between;
  const Index size = moments.within.rows();
  const Index span = between.means.rows();
  if (span >= size) {
    Estimate result = estimate(moments, options, execution);
    const DiagonalForm form = std::exchange(result.form, {});
    return {form.origin, gram(form.basis.transpose(), execution), loadings_of(form.basis, form.psi),
            std::move(result)};
  }
  // Where S = I, the means lie in the span of Q. Outside it B is 0 and W is S / N, so only Q's part is
  // fitted.
  const double samples = between.samples();
  const Vector average = between.average();
  Matrix whitened = between.means.transpose() - average.lazyProduct(between.units.transpose());
  solve_lower(lower, whitened);
  const auto [axes, coordinates] = thin_qr(whitened);
  options.tolerance *= static_cast<double>(size) / static_cast<double>(span);
  Estimate result =
      estimate({Matrix::Identity(span, span), {coordinates.transpose(), between.units, between.groups}},
               options, execution);
  const DiagonalForm form = std::exchange(result.form, {});
  const double outside = log_determinant(lower) +
                         static_cast<double>(size - span) * (1 + std::log(2 * std::numbers::pi / samples));
  for (double& value : result.history) value -= samples * outside / 2;

  const Matrix outward = multiply(lower, axes, execution);
  const Matrix basis = multiply(outward, form.basis, execution);
  Matrix within = moments.within / samples;
  add_gram(outward.transpose(), within, -1 / samples, execution);
  add_gram(basis.transpose(), within, 1, execution);
  mirror_lower(within);
  return {average + multiply_vector(outward, form.origin), std::move(within), loadings_of(basis, form.psi),
          std::move(result)};
}

}  // namespace lingauss
