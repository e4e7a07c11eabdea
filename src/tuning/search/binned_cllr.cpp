#include "tuning/search/binned_cllr.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <vector>

#include "base/checks.h"
#include "metrics/hull.h"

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
  double targets = 0;
  double nontargets = 0;
};

}  // namespace

double binned_min_cllr(std::span<const TrialScores> parts) {
  for (const TrialScores& part : parts) {
    if (any_not_finite(part.scores.data(), part.scores.size()))
      return std::numeric_limits<double>::infinity();
  }
  const ScoreBins bins(parts);
  std::vector<ClassCounts> counts(2 * ScoreBins::kEachSide);
  for (const auto& [scores, targets] : parts) {
    for (Index t = 0; t < targets; ++t) ++counts[bins.of(scores[t])].targets;
    for (Index t = targets; t < scores.size(); ++t) ++counts[bins.of(scores[t])].nontargets;
  }
  std::vector<ClassCounts> pools;
  for (const ClassCounts& pool : counts) {
    if (pool.targets + pool.nontargets > 0) add_to_hull(pools, pool);
  }
  return Hull(pools).least_entropy(0.5, 0.5);
}

}  // namespace lingauss
