#include "tuning/search/binned_cllr.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <vector>

#include "base/checks.h"

namespace lingauss {
namespace {

/// Bins that are finest at the low end of the targets, where the classes meet, and widen with the distance
/// from there. They are read off the bits of a float, which step as a logarithm does.
class ScoreBins {
 public:
  static constexpr int kBitsForAnOctave = 8;
  static constexpr Index kOctaves = 16;
  static constexpr Index kEachSide = kOctaves << kBitsForAnOctave;

  explicit ScoreBins(std::span<const TrialScores> parts) {
    constexpr Index kTargetsOfEachPart = 64;
    std::vector<double> some;
    for (const auto& [scores, targets] : parts) {
      for (Index t = 0; t < targets; t += 1 + targets / kTargetsOfEachPart) some.push_back(scores[t]);
    }
    std::ranges::sort(some);
    centre_ = some[some.size() / 10];
    const double spread = some[some.size() * 3 / 4] - centre_;
    scale_ = spread > 0 ? 1 / spread : 1;
  }

  [[nodiscard]] Index of(double score) const {
    const double distance = (score - centre_) * scale_;
    const auto size = static_cast<float>(std::min(1 + std::abs(distance), double{(1 << kOctaves) - 1}));
    const Index step = (std::bit_cast<std::uint32_t>(size) - std::bit_cast<std::uint32_t>(1.0F)) >>
                       (std::numeric_limits<float>::digits - 1 - kBitsForAnOctave);
    return distance < 0 ? kEachSide - 1 - step : kEachSide + step;
  }

 private:
  double centre_;
  double scale_;
};

struct ClassCounts {
  Index targets = 0;
  Index others = 0;
};

}  // namespace

double binned_min_cllr(std::span<const TrialScores> parts) {
  for (const TrialScores& part : parts) {
    if (any_not_finite(part.scores.data(), part.scores.size()))
      return std::numeric_limits<double>::infinity();
  }
  const ScoreBins bins(parts);
  std::vector<ClassCounts> counts(2 * ScoreBins::kEachSide);
  ClassCounts all;
  for (const auto& [scores, targets] : parts) {
    for (Index t = 0; t < targets; ++t) ++counts[bins.of(scores[t])].targets;
    for (Index t = targets; t < scores.size(); ++t) ++counts[bins.of(scores[t])].others;
    all = {all.targets + targets, all.others + scores.size() - targets};
  }

  // Pool adjacent violators, until the odds of a target rise with the score.
  std::vector<ClassCounts> pools;
  for (ClassCounts pool : counts) {
    if (pool.targets + pool.others == 0) continue;
    for (; !pools.empty() && pools.back().targets * pool.others >= pool.targets * pools.back().others;
         pools.pop_back()) {
      pool = {pool.targets + pools.back().targets, pool.others + pools.back().others};
    }
    pools.push_back(pool);
  }
  double bits = 0;
  for (const ClassCounts& pool : pools) {
    if (pool.targets == 0 || pool.others == 0) continue;
    const double target = static_cast<double>(pool.targets) / static_cast<double>(all.targets);
    const double other = static_cast<double>(pool.others) / static_cast<double>(all.others);
    bits += target * std::log2(1 + other / target) + other * std::log2(1 + target / other);
  }
  return bits / 2;
}

}  // namespace lingauss
