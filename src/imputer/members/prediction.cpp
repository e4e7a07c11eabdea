#include "imputer/members/prediction.h"

#include <array>
#include <numeric>
#include <utility>

#include "base/parallel.h"
#include "math/distributions.h"
#include "math/warp.h"

namespace lingauss {
namespace {

struct QuadratureNode {
  double place;
  double weight;
};

/// Gauss-Hermite's seven points for the standard normal density, from the middle outward.
constexpr std::array<QuadratureNode, 4> kHermiteNodes{{{0, 16.0 / 35},
                                                       {1.1544053947399682, 0.2401231786050127},
                                                       {2.366759410734541, 0.0307571239675865},
                                                       {3.750439717725742, 0.0005482688559722}}};
/// Gauss-Legendre's ten points on [-1, 1], likewise.
constexpr std::array<QuadratureNode, 5> kLegendreNodes{{{0.1488743389816312, 0.2955242247147529},
                                                        {0.4333953941292472, 0.2692667193099963},
                                                        {0.6794095682990244, 0.2190863625159820},
                                                        {0.8650633666889845, 0.1494513491505806},
                                                        {0.9739065285171717, 0.0666713443086881}}};

bool is_cut(const TruncatedNormal& normal) { return normal.low > -HUGE_VAL || normal.high < HUGE_VAL; }

/// Calls `add(value, weight)` for each point of a quadrature rule. The weights need not add up to 1.
template <class Add>
void integrate(const TruncatedNormal& normal, Add add) {
  if (!is_cut(normal)) {
    for (const auto [place, weight] : kHermiteNodes) {
      add(normal.mean + normal.deviation * place, weight);
      if (place > 0) add(normal.mean - normal.deviation * place, weight);
    }
    return;
  }
  // Over the part of the interval where the density is above e^-8 of its highest.
  constexpr double kReach = 4;
  const double peak = (std::clamp(normal.mean, normal.low, normal.high) - normal.mean) / normal.deviation;
  const double reach = std::hypot(peak, kReach);
  const double low = std::max((normal.low - normal.mean) / normal.deviation, -reach);
  const double high = std::min((normal.high - normal.mean) / normal.deviation, reach);
  for (const auto [place, weight] : kLegendreNodes) {
    for (const double side : {-place, place}) {
      const double z = (low + high + side * (high - low)) / 2;
      add(normal.mean + normal.deviation * z, weight * std::exp((peak - z) * (peak + z) / 2));
    }
  }
}

/// The normal distribution that has this mean and deviation once it is cut at one limit. Between two limits,
/// the normal one with those moments stands in for it.
TruncatedNormal before_the_cut(const TruncatedNormal& after) {
  constexpr int kHalvings = 16;
  constexpr double kFarthest =
      8;  // In deviations. Past this a limit does nothing, or leaves an exponential tail.
  if (!is_cut(after) || (after.low > -HUGE_VAL && after.high < HUGE_VAL)) return after;
  const double sign = after.high < HUGE_VAL ? 1 : -1;
  const double limit = sign > 0 ? after.high : after.low;
  const double depth = sign * (limit - after.mean);
  if (!(depth > 0) || depth > kFarthest * after.deviation) return after;
  // The mean's depth in its own deviations rises with the limit's place in the normal distribution.
  double place = 0;
  TruncatedNormal::Moments standard{};
  for (int halving = 1;; ++halving) {
    standard = TruncatedNormal{0, 1, -HUGE_VAL, place}.moments();
    if (halving > kHalvings) break;
    const bool too_deep = (place - standard.mean) * after.deviation > depth * std::sqrt(standard.variance);
    place += std::ldexp(too_deep ? -kFarthest : kFarthest, -halving);
  }
  const double deviation = depth / (place - standard.mean);
  return {limit - sign * place * deviation, deviation, after.low, after.high};
}

/// Turns logarithms into shares, and shares the negligible ones among the others.
void normalize_without_negligible(std::span<double> logarithms) {
  constexpr double kNegligibleWeight = 1e-4;
  constexpr double kLostInRounding = -37;
  const double highest = std::ranges::max(logarithms);
  double total = 0;
  for (double& value : logarithms)
    total += value = value - highest < kLostInRounding ? 0 : std::exp(value - highest);
  double kept = 0;
  for (double& value : logarithms)
    kept += value = value < std::min(kNegligibleWeight * total, 1.0) ? 0 : value;
  for (double& value : logarithms) value /= kept;
}

}  // namespace

GapComponent component_of(Index row, Index column, double weight, const ColumnMap& map,
                          TruncatedNormal coded) {
  constexpr double kOutOfReach = 6;  // In deviations.
  const double floor = map.coded_floor();
  if (floor > coded.mean - kOutOfReach * coded.deviation && floor < coded.high)
    coded.low = std::max(coded.low, floor);
  return {row, column, weight, &map, coded};
}

TruncatedNormal::Moments GapComponent::moments() const {
  if (map->is_linear()) {
    const TruncatedNormal::Moments own =
        is_cut(coded) ? coded.moments()
                      : TruncatedNormal::Moments{coded.mean, coded.deviation * coded.deviation};
    return {map->inverse(own.mean), map->scale() * map->scale() * own.variance};
  }
  // About the first point, which lies among the others, so that the variance keeps its digits.
  double origin = 0;
  double total = 0;
  double sum = 0;
  double squares = 0;
  integrate(coded, [&, is_first = true](double place, double share) mutable {
    const double value = map->inverse(place);
    if (std::exchange(is_first, false)) origin = value;
    total += share;
    sum += share * (value - origin);
    squares += share * (value - origin) * (value - origin);
  });
  return {origin + sum / total, std::max(squares - sum * (sum / total), 0.0) / total};
}

double GapComponent::cdf(double value) const {
  const double place = map->forward(value);
  return is_cut(coded) ? coded.cdf(place) : normal_cdf((place - coded.mean) / coded.deviation);
}

double mixture_quantile(std::span<const GapComponent> components, double share) {
  constexpr int kMostSteps = 60;
  constexpr double kTolerance = 1e-6;  // Of the smaller tail.
  // It lies among the components' own quantiles.
  thread_local std::pair<double, double> standard{0.5, 0};
  if (standard.first != share) standard = {share, normal_quantile(share)};
  double ends[] = {HUGE_VAL, -HUGE_VAL};
  double total = 0;
  for (const GapComponent& one : components) {
    const double own =
        one.map->inverse(is_cut(one.coded) ? one.coded.quantile(share)
                                           : one.coded.mean + one.coded.deviation * standard.second);
    ends[0] = std::min(ends[0], own);
    ends[1] = std::max(ends[1], own);
    total += one.weight;
  }
  if (!(ends[0] < ends[1])) return ends[0];
  const auto excess = [&](double value) {
    double below = 0;
    for (const GapComponent& one : components) below += one.weight * one.cdf(value);
    return below / total - share;
  };
  // False position, with the Illinois rule for an end that stays.
  double excesses[] = {excess(ends[0]), excess(ends[1])};
  double value = excesses[0] < 0 ? ends[1] : ends[0];
  for (int step = 0, last = -1; step < kMostSteps && excesses[0] < 0 && excesses[1] > 0; ++step) {
    value = std::lerp(ends[0], ends[1], excesses[0] / (excesses[0] - excesses[1]));
    const double found = excess(value);
    if (std::abs(found) < kTolerance * std::min(share, 1 - share)) break;
    const int side = found > 0 ? 1 : 0;
    if (side == last) excesses[1 - side] /= 2;
    ends[side] = value;
    excesses[last = side] = found;
  }
  return value;
}

IntervalTails interval_tails(double level, double widening) {
  constexpr double kLeastTail = 1e-12;  // 1 - tail must differ from 1.
  const auto tail = [&](double quantile) { return std::max(normal_cdf(widening * quantile), kLeastTail); };
  // No held-out cell shows the shape beyond a limit. So Student's t with four degrees of freedom, the usual
  // choice for real data (Lange, Little and Taylor 1989), stands in there. Its quantile has a closed form.
  const double root = std::sqrt(1 - level * level);
  const double student = -2 * std::sqrt(std::max(std::cos(std::acos(root) / 3) / root - 1, 0.0));
  return {tail(normal_quantile((1 - level) / 2)), tail(student)};
}

PreparedMember::PreparedMember(const ImputerMember& member, const DetectionLimit& curve) {
  if (member.covariances.size() > 0) {
    mixture.emplace(member);
  } else {
    low_rank.emplace(LowRankGaussian::Parameters{.kind = LowRankGaussian::Kind::bayesian_pca,
                                                 .mean = member.means.row(0),
                                                 .loadings = member.loadings,
                                                 .noise_variance = member.noise_variance,
                                                 .uncertainty = member.uncertainty,
                                                 .detection_limits = curve.for_columns(member.noise_variance),
                                                 .detection_edges = curve.edges});
  }
}

void PreparedMember::predict(const BoundedRows& coded, const std::vector<ColumnMap>& maps,
                             bool with_deviations,
                             const std::function<void(std::span<const GapComponent>)>& use) const {
  constexpr double kLeastDeviation = 1e-9;  // A column that never varied has none.
  with_deviations =
      with_deviations || coded.has_limits() || std::ranges::any_of(maps, [](const ColumnMap& map) {
        return !map.is_linear() || map.coded_floor() > -HUGE_VAL;
      });
  const Index rows = coded.values.rows();
  std::vector<GapComponent> components;
  if (low_rank) {
    const Imputation<double> filled = low_rank->impute(coded.cells(), with_deviations, kSerial);
    for (Index i = 0; i < rows; ++i) {
      components.clear();
      for (Index k = 0; k < coded.values.cols(); ++k) {
        if (!std::isnan(coded.values(i, k))) continue;
        const double deviation = with_deviations ? std::max(filled.deviations(i, k), kLeastDeviation) : 0;
        components.push_back(component_of(
            i, k, 1, maps[k],
            before_the_cut({filled.values(i, k), deviation, coded.low(i, k), coded.high(i, k)})));
      }
      use(components);
    }
  }
  if (!mixture) return;
  const GappyRows gappy(coded);
  ClusterPosteriors posteriors(*mixture, gappy);
  const std::span order = gappy.incomplete();
  Matrix shares = posteriors.log_shares(order);
  ClusterRows members(shares.cols());
  std::vector<std::vector<double>> weights(shares.cols());
  for (Index i = 0; i < shares.rows(); ++i) {
    normalize_without_negligible(std::span(&shares(i, 0), shares.cols()));
    for (Index k = 0; k < shares.cols(); ++k) {
      if (!(shares(i, k) > 0)) continue;
      members[k].push_back(order[i]);
      weights[k].push_back(shares(i, k));
    }
  }
  using Want = ClusterPosteriors::Want;
  for (Index k = 0; k < shares.cols(); ++k) {
    const double* weight = weights[k].data();
    posteriors.for_each(k, members[k], with_deviations ? Want::covariances : Want::means, [&] {
      for (Index i = 0; i < std::ssize(posteriors.chosen()); ++i, ++weight) {
        const std::span gaps = posteriors.gaps(i);
        components.clear();
        for (Index a = 0; a < std::ssize(gaps); ++a) {
          components.push_back(component_of(posteriors.chosen()[i], gaps[a], *weight, maps[gaps[a]],
                                            posteriors.marginal(i, a)));
        }
        use(components);
      }
    });
  }
}

double likeliest_category(const Imputer::Parameters& table, Index first, Index end,
                          const double* indicators) {
  const double* best = std::max_element(indicators, indicators + end - first);
  const double commonest = 1 - std::accumulate(indicators, indicators + end - first, 0.0);
  return *best > commonest ? static_cast<double>(table.categories[first + (best - indicators)])
                           : table.defaults[table.sources[first]];
}

double allowed_value(const Imputer::Parameters& table, const BoundedRows& rows, Index i, Index j,
                     double value) {
  // Below a limit, the least value that was seen bounds nothing, but the column stays positive.
  constexpr double kLeastShareOfLimit = 0.01;
  const double high = rows.high(i, j);
  const double floor = high > 0 ? std::min(table.floors[j], kLeastShareOfLimit * high) : -HUGE_VAL;
  const double low = high < HUGE_VAL && floor > 0 ? std::max(rows.low(i, j), floor) : rows.low(i, j);
  return table.possible.nearest(j, std::max(value, floor), low, high);
}

double within_reach(const Imputer::Parameters& table, Index j, double mean, double deviation) {
  constexpr double kHopelessShare = 0.25;  // Of the range. The mean is then mostly a warp's tail.
  if (table.fill_ranges.size() == 0) return mean;
  const auto range = table.fill_ranges.col(j);
  const double edge = std::min(std::max(mean, range[0]), range[1]);
  if (edge == mean) return mean;
  const double doubt = deviation / (kHopelessShare * (range[1] - range[0]));
  return edge + range[2] * (doubt < 1 ? 1 - doubt * doubt : 0) * (mean - edge);
}

}  // namespace lingauss
