#include "metrics/resampled_trials.h"

#include "base/checks.h"
#include "base/random.h"
#include "base/simd.h"
#include "math/logistic.h"
#include "metrics/hull.h"

namespace lingauss {

ResampledTrials::ResampledTrials(std::span<const double> scores, std::span<const bool> is_target,
                                 const Eigen::Ref<const TrialSides>& sources,
                                 std::span<const double> thresholds) {
  if (is_target.size() != scores.size() || sources.rows() != std::ssize(scores))
    fail("there are ", scores.size(), " scores, ", is_target.size(), " labels and ", sources.rows(),
         " pairs of sources");
  const auto targets = static_cast<std::size_t>(std::ranges::count(is_target, true));
  if (targets == 0 || targets == scores.size()) fail("intervals need both targets and non-targets");
  if (sources.minCoeff() < 0) fail("a source's number is negative");
  classes_[0].reserve(targets);
  classes_[1].reserve(scores.size() - targets);

  // Only the sources that take part are drawn, and the result must not depend on how they were numbered.
  std::vector<std::int32_t> numbers(static_cast<std::size_t>(sources.maxCoeff()) + 1, -1);
  for (Index i = 0; i < sources.rows(); ++i) {
    for (const std::int32_t source : {sources(i, 0), sources(i, 1)}) {
      if (numbers[source] < 0) numbers[source] = sources_++;
    }
  }
  for (Index i = 0; i < sources.rows(); ++i) {
    if (std::isnan(scores[i])) fail("score ", mention::position(i), " is ", mention::gap());
    const std::int32_t first = numbers[sources(i, 0)];
    const std::int32_t second = numbers[sources(i, 1)];
    classes_.at(is_target[i] ? 0 : 1).push_back({scores[i], {first, first == second ? sources_ : second}});
  }

  // Sums of such losses still fit in float32.
  constexpr double kLargestLoss = 1e30;
  for (const std::size_t which : {0, 1}) {
    std::ranges::sort(classes_.at(which), {}, &ScoredTrial::score);
    losses_.at(which).reserve(classes_.at(which).size());
    for (const ScoredTrial& trial : classes_.at(which)) {
      const double loss = softplus(which == 0 ? -trial.score : trial.score);
      is_cllr_infinite_ = is_cllr_infinite_ || loss > kLargestLoss;
      // Subnormal numbers would be slow.
      losses_.at(which).push_back(loss > 1 / kLargestLoss ? static_cast<float>(std::min(loss, kLargestLoss))
                                                          : 0);
    }
  }
  cut_at_corners();
  for (const double threshold : thresholds) cuts_.push_back(cut_at(threshold));
  cuts_.push_back({std::ssize(classes_[0]), std::ssize(classes_[1])});
  std::ranges::sort(cuts_);
}

ResampledTrials::Cut ResampledTrials::cut_at(double threshold) const {
  const auto below = [&](const std::vector<ScoredTrial>& trials) {
    return std::ranges::lower_bound(trials, threshold, {}, &ScoredTrial::score) - trials.begin();
  };
  return {below(classes_[0]), below(classes_[1])};
}

// Whatever the weights, the hull can turn only where a target follows a non-target.
void ResampledTrials::cut_at_corners() {
  std::vector<Cut> corners;
  Cut below{};
  bool after_nontarget = false;
  for_each_tie(
      classes_[0], classes_[1],
      [&](double /*score*/, double targets, double nontargets) {
        if (after_nontarget && targets > 0) corners.push_back(below);
        below = {below[0] + static_cast<Index>(targets), below[1] + static_cast<Index>(nontargets)};
        after_nontarget = nontargets > 0;
      },
      [](const ScoredTrial& trial) { return trial.score; });
  // Of many corners, those kept lie this share of the way to the nearer end apart. The rarer error then
  // changes by about as much from one to the next, and the hull by its square.
  constexpr Index kStepsToEnd = 100;
  const Index count = std::ssize(corners);
  for (Index i = 0; i < count; i += 1 + std::min(i, count - 1 - i) / kStepsToEnd) cuts_.push_back(corners[i]);
}

Index ResampledTrials::bins_below(double threshold) const {
  return std::ranges::upper_bound(cuts_, cut_at(threshold)) - cuts_.begin();
}

std::array<Index, 2> ResampledTrials::sources_by_class() const {
  const auto count = [&](const std::vector<ScoredTrial>& trials) {
    std::vector<char> takes_part(sources_ + 1);
    for (const auto& [score, sides] : trials) takes_part[sides[0]] = takes_part[sides[1]] = 1;
    return std::count(takes_part.begin(), takes_part.end() - 1, 1);
  };
  return {count(classes_[0]), count(classes_[1])};
}

ResampledTrials::ClassSums ResampledTrials::sum_class(std::size_t which, const MatrixOf<float>& draws) const {
  // So few that float32 adds their whole weights exactly.
  constexpr Index kTrialsInSum = 1024;
  const ScoredTrial* const trials = classes_.at(which).data();
  const float* const losses = losses_.at(which).data();
  ClassSums sums{std::vector<Sums>(cuts_.size())};
  Index first = 0;
  for (std::size_t bin = 0; bin < cuts_.size(); ++bin) {
    for (Index last = 0; first < cuts_[bin].at(which); first = last) {
      last = std::min(first + kTrialsInSum, cuts_[bin].at(which));
      with_simd([&]<int Bytes>() {
        using V = Lanes<float, Bytes>;
        constexpr Index kLanes = Bytes / sizeof(float);
        V weights[kBatch / kLanes] = {};
        V weighted_losses[kBatch / kLanes] = {};
        for (Index t = first; t < last; ++t) {
#pragma GCC unroll 8
          for (Index v = 0; v < kBatch / kLanes; ++v) {
            V one;
            V other;
            load_lanes(one, draws.data() + trials[t].sides[0] * kBatch + v * kLanes);
            load_lanes(other, draws.data() + trials[t].sides[1] * kBatch + v * kLanes);
            const V weight = one * other;
            weights[v] += weight;
            weighted_losses[v] += losses[t] * weight;
          }
        }
        float totals[2][kBatch];
        store_lanes(totals[0], weights);
        store_lanes(totals[1], weighted_losses);
        for (Index r = 0; r < kBatch; ++r) {
          sums.bins[bin][r] += totals[0][r];
          sums.loss[r] += totals[1][r];
        }
      });
    }
  }
  return sums;
}

std::array<ResampledTrials::ClassSums, 2> ResampledTrials::draw_batch(std::uint64_t seed,
                                                                      bool keeps_first) const {
  Random random(seed);
  MatrixOf<float> draws = MatrixOf<float>::Zero(sources_ + 1, kBatch);
  draws.row(sources_).setOnes();
  for (Index i = 0; i < sources_; ++i) {
    // The standard's distributions differ between libraries, and a published interval should not.
    for (Index r = 0; r < kBatch; ++r) ++draws(static_cast<Index>(random() % sources_), r);
  }
  if (keeps_first) draws.col(0).setOnes();
  return {sum_class(0, draws), sum_class(1, draws)};
}

}  // namespace lingauss
