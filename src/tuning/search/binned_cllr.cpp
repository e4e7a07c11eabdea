#include "tuning/search/binned_cllr.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "base/checks.h"
#include "base/simd.h"
#include "metrics/hull.h"

namespace lingauss {
namespace {

/// Bins that are finest at the low end of the targets, where the classes meet, and widen with the distance
/// from there. They are read off the bits of a float, which step as a logarithm does.
class ScoreBins {
 public:
  static constexpr int kBitsForAnOctave = 8;
  static constexpr int kOctaves = 16;
  static constexpr int kEachSide = kOctaves << kBitsForAnOctave;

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

  [[nodiscard]] int of(double score) const {
    const double distance = (score - centre_) * scale_;
    const auto size = static_cast<float>(std::min(1 + std::abs(distance), double{(1 << kOctaves) - 1}));
    const int step = (std::bit_cast<std::int32_t>(size) - std::bit_cast<std::int32_t>(1.0F)) >>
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
  std::vector<int> of_targets(std::size_t{2} * ScoreBins::kEachSide);
  std::vector<int> of_nontargets = of_targets;
  std::vector<int> places;
  for (const TrialScores& part : parts) {
    places.resize(part.scores.size());
    with_simd([&]<int Bytes>() {
      std::ranges::transform(part.scores, places.begin(), [bins](double score) { return bins.of(score); });
    });
    for (const int place : std::span(places).first(part.targets)) ++of_targets[place];
    for (const int place : std::span(places).subspan(part.targets)) ++of_nontargets[place];
  }
  // The odds of a target rise only where a target follows a non-target, so bins up to there are one pool.
  std::vector<ClassCounts> pools;
  ClassCounts run;
  for (std::size_t bin = 0; bin < of_targets.size(); ++bin) {
    const bool starts_run = of_targets[bin] > 0 && run.nontargets > 0;
    if (starts_run) add_to_hull(pools, std::exchange(run, {}));
    run.targets += of_targets[bin];
    run.nontargets += of_nontargets[bin];
  }
  add_to_hull(pools, run);
  return Hull(pools).least_entropy(0.5, 0.5);
}

}  // namespace lingauss
