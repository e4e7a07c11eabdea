#include <array>

#include "compute/checks.h"
#include "lingauss/metrics.h"
#include "metrics/logistic.h"

namespace lingauss {
namespace {

/// The loss at a line, with its gradient and Hessian in (slope, offset).
struct LogisticLoss {
  double value = 0;
  std::array<double, 2> gradient{};
  std::array<double, 3> hessian{};

  /// `sign` is 1 for targets and -1 for the others.
  void add(const std::vector<double>& scores, double sign, const Calibration& line) {
    const double weight = 1 / static_cast<double>(scores.size());
    for (const double score : scores) {
      const double margin = sign * (line.slope * score + line.offset);
      const double wrong = sigmoid(-margin);
      const double curvature = weight * wrong * (1 - wrong);
      value += weight * softplus(-margin);
      gradient[0] -= weight * wrong * sign * score;
      gradient[1] -= weight * wrong * sign;
      hessian[0] += curvature * score * score;
      hessian[1] += curvature * score;
      hessian[2] += curvature;
    }
  }
};

/// Newton's method, with the step halved until the loss falls.
Calibration minimize_loss(const SplitScores& scores) {
  const auto loss_at = [&](const Calibration& line) {
    LogisticLoss loss;
    loss.add(scores.targets, 1, line);
    loss.add(scores.nontargets, -1, line);
    return loss;
  };
  // Newton's method takes about ten steps, and some dozens for scores that are almost separated.
  constexpr int kMostSteps = 200;
  // The loss is near 1, so a gain below this is rounding, as is one that takes a smaller share of a step.
  constexpr double kLeastGain = 1e-14;
  constexpr double kLeastShare = 1e-9;
  Calibration line{0, 0};
  LogisticLoss loss = loss_at(line);
  for (int iteration = 0; iteration < kMostSteps; ++iteration) {
    const auto& [value, g, h] = loss;
    const double determinant = h[0] * h[2] - h[1] * h[1];
    const double slope_step = (h[1] * g[1] - h[2] * g[0]) / determinant;
    const double offset_step = (h[1] * g[0] - h[0] * g[1]) / determinant;
    if (!(-(slope_step * g[0] + offset_step * g[1]) > kLeastGain)) break;
    for (double share = 1;; share /= 2) {
      if (share < kLeastShare) return line;
      const Calibration next{line.slope + share * slope_step, line.offset + share * offset_step};
      if (const LogisticLoss tried = loss_at(next); tried.value < loss.value) {
        line = next;
        loss = tried;
        break;
      }
    }
  }
  return line;
}

double median_score(std::vector<double> scores) {
  const auto middle = scores.begin() + std::ssize(scores) / 2;
  std::ranges::nth_element(scores, middle);
  return *middle;
}

}  // namespace

Calibration fit_calibration(std::span<const double> targets, std::span<const double> nontargets) {
  if (targets.empty() || nontargets.empty()) fail("a calibration needs both targets and non-targets");
  SplitScores scores{{targets.begin(), targets.end()}, {nontargets.begin(), nontargets.end()}};
  const double typical_target = median_score(scores.targets);
  const double typical_nontarget = median_score(scores.nontargets);
  if (std::ranges::min(targets) >= std::ranges::max(nontargets)) {
    // Separated scores would drive the slope to infinity. As in Laplace's rule of succession, suppose that
    // the next trial of each class is an error, so the ratios claim no more than the trials can show.
    scores.targets.push_back(typical_nontarget);
    scores.nontargets.push_back(typical_target);
  }

  const double centre = typical_target;
  double spread = 0;
  for (const auto* part : {&scores.targets, &scores.nontargets}) {
    for (const double score : *part) spread += std::abs(score - centre) / static_cast<double>(part->size());
  }
  if (!std::isfinite(spread)) fail("a score is NaN or infinity");
  if (spread == 0) return {1, -centre};
  for (auto* part : {&scores.targets, &scores.nontargets}) {
    for (double& score : *part) score = (score - centre) / spread;
  }

  // Scores that tell nothing keep their order, and shrink to almost 0.
  constexpr double kLeastSlope = 1e-3;
  Calibration line = minimize_loss(scores);
  if (line.slope < kLeastSlope) line = {kLeastSlope, 0};
  return {line.slope / spread, line.offset - line.slope * centre / spread};
}

}  // namespace lingauss
