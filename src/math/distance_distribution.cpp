#include "lingauss/distance_distribution.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "math/distributions.h"

namespace lingauss {
namespace {

/// v of `DistanceDistribution`. The approximation fails where the freedom is under about a half.
double root_variance(const Distance& distance) { return 2 / (9 * std::max(distance.freedom, 0.5)); }

double centred_root(const Distance& distance, double scale) {
  return std::cbrt(distance.square / (distance.freedom * scale)) - 1 + root_variance(distance);
}

double standardized(const Distance& distance, const DistanceDistribution& distribution) {
  return centred_root(distance, distribution.scale) /
         std::sqrt(root_variance(distance) + distribution.extra_variance);
}

std::vector<double> sorted_values(const std::vector<Distance>& distances, const auto& value_of) {
  std::vector<double> values(distances.size());
  std::ranges::transform(distances, values.begin(), value_of);
  std::ranges::sort(values);
  return values;
}

}  // namespace

DistanceDistribution DistanceDistribution::of(std::vector<Distance> distances) {
  constexpr Index kLeastDistances = 20;
  // The tail is fitted to this share of the distances, and no fewer than this. Its median then takes no
  // notice of a few wild ones.
  constexpr Index kOneInTail = 50;
  constexpr Index kLeastInTail = 10;
  // Just under that of the normal distribution's top fiftieth.
  constexpr double kLeastTailScale = 0.3;
  constexpr double kNormalQuartileRange = 1.349;

  std::erase_if(distances,
                [](const Distance& d) { return d.freedom < kLeastFreedom || !std::isfinite(d.square); });
  const Index size = std::ssize(distances);
  if (size < kLeastDistances) return {};
  DistanceDistribution result;
  result.scale = sorted_values(distances, [](const Distance& d) {
    return d.square / (d.freedom * std::pow(1 - root_variance(d), 3));
  })[size / 2];
  if (!(result.scale > 0)) return {};
  const auto roots =
      sorted_values(distances, [&](const Distance& d) { return centred_root(d, result.scale); });
  const double deviation = (roots[3 * size / 4] - roots[size / 4]) / kNormalQuartileRange;
  result.extra_variance =
      std::max(0.0, deviation * deviation - sorted_values(distances, root_variance)[size / 2]);

  const auto values = sorted_values(distances, [&](const Distance& d) { return standardized(d, result); });
  const Index in_tail = std::max(kLeastInTail, size / kOneInTail);
  const Index last = size - 1 - in_tail;
  const Index steps = std::min(last, 2 * kOneInTail);
  result.knots.resize(steps + 1);
  result.shares.resize(steps + 1);
  for (Index step = 0; step <= steps; ++step) {
    const Index place = step * last / steps;
    result.knots[step] = values[place];
    result.shares[step] = static_cast<double>(size - place) / static_cast<double>(size + 1);
  }
  result.tail_scale =
      std::max(kLeastTailScale, (values[size - 1 - in_tail / 2] - values[last]) / std::numbers::ln2);
  return result;
}

bool DistanceDistribution::is_valid() const {
  return scale > 0 && extra_variance >= 0 && tail_scale > 0 && knots.size() == shares.size() &&
         knots.allFinite() && std::ranges::is_sorted(knots) &&
         (shares.array() > 0 && shares.array() <= 1).all();
}

double DistanceDistribution::p_value(const Distance& distance) const {
  if (distance.freedom < kLeastFreedom) return 1;
  if (!std::isfinite(distance.square)) return 0;
  if (!is_observed()) return chi_square_tail(distance.square, distance.freedom);
  const double z = standardized(distance, *this);
  const Index next = std::ranges::upper_bound(knots, z) - knots.begin();
  if (next == 0) return 1;
  const double past = z - knots[next - 1];
  if (next == knots.size()) return shares[next - 1] * std::exp(-past / tail_scale);
  return std::lerp(shares[next - 1], shares[next], past / (knots[next] - knots[next - 1]));
}

}  // namespace lingauss
