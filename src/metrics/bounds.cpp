#include <algorithm>
#include <numbers>

#include "base/checks.h"
#include "lingauss/calibration.h"

// At a threshold t, a decision maker who accepts the ratios above e^t expects the loss
//
//   misses + e^t false alarms,
//
// as rates, and one who ignores the evidence min(1, e^t). Each class gets one more trial, which misleads at
// every threshold. The bounds are how far t can go from 0 while the ratios do no worse than ignoring them.

namespace lingauss {
namespace {

/// The spacing of thresholds in Vergeer et al.'s program and in `lir`: 0.01 in log10.
constexpr double kThresholdStep = 0.01 * std::numbers::ln10;

/// Entry i is how many scores are at most the threshold of step i - `steps`.
std::vector<double> counts_up_to_thresholds(std::span<const double> scores, Index steps) {
  std::vector<double> counts(2 * steps + 2);
  const auto reach = static_cast<double>(steps);
  for (const double score : scores) {
    if (std::isnan(score)) fail("a score is ", mention::gap());
    ++counts[static_cast<Index>(std::ceil(std::clamp(score / kThresholdStep, -reach, reach + 1))) + steps];
  }
  for (std::size_t i = 1; i < counts.size(); ++i) counts[i] += counts[i - 1];
  return counts;
}

}  // namespace

Bounds empirical_bounds(std::span<const double> targets, std::span<const double> nontargets) {
  if (targets.empty() || nontargets.empty()) fail("bounds need both targets and non-targets");
  const auto target_count = static_cast<double>(targets.size() + 1);
  const auto nontarget_count = static_cast<double>(nontargets.size() + 1);
  // The added trial alone ends the search by then.
  const auto steps =
      static_cast<Index>(std::log(std::max(target_count, nontarget_count)) / kThresholdStep) + 2;
  const std::vector<double> missed = counts_up_to_thresholds(targets, steps);
  const std::vector<double> rejected = counts_up_to_thresholds(nontargets, steps);
  const auto threshold = [](Index step) { return static_cast<double>(step) * kThresholdStep; };
  const auto helps = [&](Index step) {
    const double odds = std::exp(threshold(step));
    return (missed[steps + step] + 1) / target_count +
               odds * (1 - rejected[steps + step] / nontarget_count) <=
           std::min(odds, 1.0);
  };
  if (!helps(0)) return {};
  Index low = 0;
  Index high = 0;
  while (helps(low - 1)) --low;
  while (helps(high + 1)) ++high;
  return {threshold(low), threshold(high)};
}

}  // namespace lingauss
