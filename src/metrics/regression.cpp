#include "metrics/regression.h"

#include <algorithm>
#include <array>

#include "base/checks.h"
#include "base/reduction.h"
#include "linalg/decompositions.h"

// A trial with margin m has the logistic loss L = log(1 + e^-m). That grows without limit, so one wild trial
// can flatten the line for all the others. Here L counts in full up to k, and beyond that as
//
//   k + k (1 - exp(-(L - k) / k)),
//
// which never reaches 2k. Where no trial passes k, the fit is that of plain logistic regression.

namespace lingauss {
namespace {

/// k: an error by a ratio of about 1,000, which a calibrated system makes in under 0.1% of its trials. On
/// nine sets of real identities, 3 cost up to 5% of Cllr and 10 kept most of the pull of wild glass panes.
constexpr double kWildLoss = 7;

/// The trials of one class, with standardised features.
struct TrialClass {
  Matrix features;
  /// 1 for targets and -1 for the others.
  double sign;
  /// The class's median in each feature.
  Vector typical = {};
};

using TrialClasses = std::array<TrialClass, 2>;

/// Each feature's range without the few trials at either end.
struct UsualRange {
  Vector low;
  Vector high;
};

struct Objective {
  /// With a range, features are clipped to it and the loss is not bounded, so the problem is convex.
  const UsualRange* range = nullptr;
  /// Whether each class has one more trial, which is typical of the other class.
  bool supposes_errors = false;
};

/// Coefficients are the weights, then the offset.
double linear_score(const Vector& coefficients, const double* features) {
  const Index count = coefficients.size() - 1;
  double score = coefficients[count];
  for (Index j = 0; j < count; ++j) score += coefficients[j] * features[j];
  return score;
}

/// The Hessian leaves out the bend of the bound, which is negative. So a Newton step is one of reweighted
/// logistic regression, and always leads downhill.
struct LogisticLoss {
  double value = 0;
  Vector gradient;
  Matrix hessian;

  void merge(const LogisticLoss& other) {
    value += other.value;
    gradient += other.gradient;
    hessian += other.hessian;
  }

  void add(const Vector& row, double sign, double weight, const Vector& coefficients, bool bounded) {
    // Beyond this margin the loss is below the rounding of the sum.
    constexpr double kSureMargin = 40;
    const double margin = sign * linear_score(coefficients, row.data());
    if (margin > kSureMargin) return;
    const double tail = std::exp(-std::abs(margin));
    const double wrong = (margin > 0 ? tail : 1) / (1 + tail);
    const double loss = std::max(-margin, 0.0) + std::log1p(tail);
    const double kept = bounded && loss > kWildLoss ? std::exp(1 - loss / kWildLoss) : 1;
    value += weight * (kept < 1 ? kWildLoss * (2 - kept) : loss);
    const double pull = weight * kept * wrong;
    if (pull == 0) return;
    for (Index j = 0; j < row.size(); ++j) {
      gradient[j] -= pull * sign * row[j];
      for (Index k = 0; k <= j; ++k) hessian(j, k) += pull * (1 - wrong) * row[j] * row[k];
    }
  }
};

LogisticLoss loss_at(const TrialClasses& classes, const Objective& objective, const Vector& coefficients,
                     const Execution& execution) {
  constexpr Index kTrialsInTask = Index{1} << 16;
  const Index count = coefficients.size() - 1;
  const LogisticLoss none{0, Vector::Zero(count + 1), Matrix::Zero(count + 1, count + 1)};
  const UsualRange* range = objective.range;
  LogisticLoss total = none;
  for (std::size_t c = 0; c < classes.size(); ++c) {
    const TrialClass& trials = classes.at(c);
    const double weight =
        1 / static_cast<double>(trials.features.rows() + (objective.supposes_errors ? 1 : 0));
    const auto add_tile = [&](LogisticLoss& sum, Index first, Index size) {
      LogisticLoss tile = none;  // The workers' own sums may share a cache line.
      Vector row = Vector::Ones(count + 1);
      for (Index i = first; i < first + size; ++i) {
        for (Index j = 0; j < count; ++j) {
          const double value = trials.features(i, j);
          row[j] = range != nullptr ? std::clamp(value, range->low[j], range->high[j]) : value;
        }
        tile.add(row, trials.sign, weight, coefficients, /*bounded=*/range == nullptr);
      }
      sum.merge(tile);
    };
    total.merge(sum_tiles(execution, trials.features.rows(), kTrialsInTask, none, add_tile));
    if (!objective.supposes_errors) continue;
    Vector error = Vector::Ones(count + 1);
    error.head(count) = classes.at(1 - c).typical;
    total.add(error, trials.sign, weight, coefficients, /*bounded=*/false);
  }
  return total;
}

/// Newton's method, with the step halved until the loss falls. Returns the loss.
double minimize_loss(const TrialClasses& classes, const Objective& objective, Vector& coefficients,
                     const Execution& execution) {
  // Newton's method takes about ten steps, and some dozens for scores that are almost separated.
  constexpr int kMostSteps = 200;
  // The loss is near 1, so a gain below this is rounding, as is one that takes a smaller share of a step.
  constexpr double kLeastGain = 1e-14;
  constexpr double kLeastShare = 1e-9;
  // Lets features repeat one another. It damps the steps, and does not move the optimum.
  constexpr double kDamping = 1e-9;
  LogisticLoss loss = loss_at(classes, objective, coefficients, execution);
  for (int iteration = 0; iteration < kMostSteps; ++iteration) {
    poll(execution, {"Newton steps", iteration});
    Matrix lower = loss.hessian;
    for (Index j = 0; j < lower.rows(); ++j) lower(j, j) = lower(j, j) > 0 ? lower(j, j) * (1 + kDamping) : 1;
    if (!try_cholesky(lower)) break;
    Matrix solved = -loss.gradient;
    solve_cholesky(lower, solved);
    const Vector step = solved.col(0);
    if (!(-step.dot(loss.gradient) > kLeastGain)) break;
    for (double share = 1;; share /= 2) {
      if (share < kLeastShare) return loss.value;
      const Vector next = coefficients + share * step;
      if (LogisticLoss tried = loss_at(classes, objective, next, execution); tried.value < loss.value) {
        coefficients = next;
        loss = std::move(tried);
        break;
      }
    }
  }
  return loss.value;
}

/// Whether no non-target scores above a target, but for wild trials.
bool separates(const TrialClasses& classes, const Vector& coefficients) {
  double gap = 0;
  for (const TrialClass& trials : classes) {
    double least_margin = std::numeric_limits<double>::infinity();
    for (Index i = 0; i < trials.features.rows(); ++i) {
      const double margin = trials.sign * linear_score(coefficients, trials.features.row(i).data());
      if (margin > -kWildLoss) least_margin = std::min(least_margin, margin);
    }
    gap += least_margin;
  }
  return gap >= 0;
}

/// Sets each class's `typical`, and gives the range of both together.
UsualRange describe_features(TrialClasses& classes) {
  // The share of a class, at each end, that may be wild.
  constexpr double kEndShare = 0.05;
  constexpr double kBeyondAll = std::numeric_limits<double>::infinity();
  const Index count = classes[0].features.cols();
  UsualRange range{Vector::Constant(count, kBeyondAll), Vector::Constant(count, -kBeyondAll)};
  for (TrialClass& trials : classes) {
    const Index size = trials.features.rows();
    const Index end =
        std::min(static_cast<Index>(std::ceil(kEndShare * static_cast<double>(size))), (size - 1) / 2);
    trials.typical.resize(count);
    for (Index j = 0; j < count; ++j) {
      Vector values = trials.features.col(j);
      const auto at_rank = [&](Index rank) {
        std::nth_element(values.data(), values.data() + rank, values.data() + size);
        return values[rank];
      };
      trials.typical[j] = at_rank(size / 2);
      range.low[j] = std::min(range.low[j], at_rank(end));
      range.high[j] = std::max(range.high[j], at_rank(size - 1 - end));
    }
  }
  return range;
}

/// The mean distance from `centre` within the range, summed over the classes. A feature that is almost always
/// the same has no range, and is measured without one.
double feature_spread(const TrialClasses& classes, Index j, double centre, const UsualRange& range) {
  const bool clips = range.low[j] < range.high[j];
  double spread = 0;
  for (const TrialClass& trials : classes) {
    for (Index i = 0; i < trials.features.rows(); ++i) {
      const double value = trials.features(i, j);
      spread += std::abs((clips ? std::clamp(value, range.low[j], range.high[j]) : value) - centre) /
                static_cast<double>(trials.features.rows());
    }
  }
  return spread;
}

}  // namespace

Regression logistic_regression(Matrix targets, Matrix nontargets, const Execution& execution) {
  if (targets.rows() == 0 || nontargets.rows() == 0) fail("a calibration needs both targets and non-targets");
  const Index count = targets.cols();
  if (nontargets.cols() != count)
    fail("targets have ", count, " features, but non-targets ", nontargets.cols());
  if (any_not_finite(targets.data(), targets.size()) || any_not_finite(nontargets.data(), nontargets.size()))
    fail("a score is NaN or infinity");

  TrialClasses classes{{{std::move(targets), 1}, {std::move(nontargets), -1}}};
  UsualRange range = describe_features(classes);
  Regression result{.fusion = {Vector(count)}, .centre = classes[0].typical, .spread = Vector(count)};
  for (Index j = 0; j < count; ++j) {
    const double spread = result.spread[j] = feature_spread(classes, j, result.centre[j], range);
    const auto standardize = [&](double& value) {
      value = spread > 0 ? (value - result.centre[j]) / spread : 0;
    };
    for (TrialClass& trials : classes) {
      for (Index i = 0; i < trials.features.rows(); ++i) standardize(trials.features(i, j));
      standardize(trials.typical[j]);
    }
    standardize(range.low[j]);
    standardize(range.high[j]);
  }

  Vector coefficients;
  for (const bool supposes_errors : {false, true}) {
    // The bounded loss has several minima, so it starts from a fit that no trial can pull far.
    coefficients.setZero(count + 1);
    minimize_loss(classes, {&range, supposes_errors}, coefficients, execution);
    result.loss = minimize_loss(classes, {nullptr, supposes_errors}, coefficients, execution);
    // Separated classes drive the weights to infinity. As in Laplace's rule of succession, suppose then that
    // the next trial of each class is an error, so the ratios claim no more than the trials can show.
    if (!separates(classes, coefficients)) break;
  }

  Fusion& fusion = result.fusion;
  for (Index j = 0; j < count; ++j)
    fusion.weights[j] = result.spread[j] > 0 ? coefficients[j] / result.spread[j] : 0;
  fusion.offset = coefficients[count] - fusion.weights.dot(result.centre);
  return result;
}

}  // namespace lingauss
