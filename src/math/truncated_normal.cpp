#include "math/truncated_normal.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "math/distributions.h"

namespace lingauss {
namespace {

constexpr double kLogRootTwoPi = 0.91893853320467274178;

/// A standard normal value below a limit.
struct NormalTail {
  /// How far the mean lies below the limit.
  double depth;
  double variance;
  /// The density at the limit over the mass, which is minus the mean.
  double hazard;
};

/// Below this limit, 1 - hazard x depth loses over two digits.
constexpr double kFarTail = -4;

NormalTail normal_tail(double limit) {
  if (limit > kFarTail) {
    const double hazard = std::exp(-limit * limit / 2 - kLogRootTwoPi) / normal_cdf(limit);
    return {limit + hazard, 1 - hazard * (limit + hazard), hazard};
  }
  // Laplace's continued fraction: with t = -limit, depth = 1 / (t + 2 / (t + 3 / (t + ...))).
  const int terms = 6 + static_cast<int>(140 / -limit);  // Enough for 15 digits.
  double rest = 0;
  for (int k = terms; k >= 2; --k) rest = k / (rest - limit);
  const double depth = 1 / (rest - limit);
  return {depth, depth * (rest - depth), depth - limit};
}

double log_normal_cdf(double limit) {
  constexpr double kUnderflow = -30;  // The mass is 1e-198 here.
  if (limit > 0) return std::log1p(-normal_cdf(-limit));
  if (limit > kUnderflow) return std::log(normal_cdf(limit));
  if (std::isinf(limit)) return limit;
  return -limit * limit / 2 - kLogRootTwoPi - std::log(normal_tail(limit).hazard);
}

/// The inverse of the last. The function is concave, so Newton's steps rise to the root from below.
double normal_limit_of(double log_mass) {
  constexpr int kMostSteps = 20;     // Six are usual.
  constexpr double kSettled = 1e-8;  // The next step would be about its square.
  if (log_mass > -std::numbers::ln2) return -normal_limit_of(std::log(-std::expm1(log_mass)));
  double limit = -std::sqrt(-2 * log_mass);
  for (int k = 0; k < kMostSteps && std::isfinite(limit); ++k) {
    const double step = (log_mass - log_normal_cdf(limit)) / normal_tail(limit).hazard;
    limit += step;
    if (!(step > kSettled)) break;
  }
  return limit;
}

/// The limits in deviations from the mean, mirrored if need be so that the interval's middle is not above 0.
struct StandardInterval {
  explicit StandardInterval(const TruncatedNormal& given)
      : low((given.low - given.mean) / given.deviation),
        high((given.high - given.mean) / given.deviation),
        width((given.high - given.low) / given.deviation),
        sign(low + high > 0 ? -1 : 1) {
    if (sign > 0) return;
    low = -std::exchange(high, -low);
  }

  [[nodiscard]] double middle() const { return (low + high) / 2; }
  /// There the density is nearly flat, and a difference of two tails would cancel.
  [[nodiscard]] bool is_narrow() const {
    constexpr double kNarrow = 3e-3;  // Either way, the variance has six digits here.
    return width * std::max(1.0, -middle()) < kNarrow;
  }
  /// The logarithm of the mass below `low` over that below `high`.
  [[nodiscard]] double log_ratio() const {
    if (high > kFarTail || std::isinf(low)) return log_normal_cdf(low) - log_normal_cdf(high);
    return width * middle() + std::log(normal_tail(high).hazard / normal_tail(low).hazard);
  }

  double low;
  double high;
  double width;
  double sign;
};

}  // namespace

double TruncatedNormal::log_mass() const {
  const StandardInterval interval(*this);
  if (std::isinf(interval.low)) return log_normal_cdf(interval.high);
  if (interval.is_narrow()) {
    const double square = interval.middle() * interval.middle();
    return std::log(interval.width) - square / 2 - kLogRootTwoPi +
           (square - 1) * interval.width * interval.width / 24;
  }
  return log_normal_cdf(interval.high) + std::log(-std::expm1(interval.log_ratio()));
}

TruncatedNormal::Moments TruncatedNormal::moments() const {
  const StandardInterval interval(*this);
  if (std::isinf(interval.high)) return {mean, deviation * deviation};
  const double scale = interval.sign * deviation;
  const double near = interval.sign > 0 ? high : low;
  if (std::isfinite(interval.low) && interval.is_narrow()) {
    const double variance = interval.width * interval.width / 12;
    return {near - scale * (interval.width / 2 + interval.middle() * variance), scale * scale * variance};
  }
  NormalTail tail = normal_tail(interval.high);
  if (const double ratio = std::isinf(interval.low) ? 0 : std::exp(interval.log_ratio()); ratio > 0) {
    // The tail below `high` is a mixture of the interval and the tail below `low`.
    const NormalTail far = normal_tail(interval.low);
    const double odds = ratio / (1 - ratio);
    const double apart = interval.width + far.depth - tail.depth;
    tail = {tail.depth - odds * apart,
            tail.variance + odds * (tail.variance - far.variance) - odds * (1 + odds) * apart * apart,
            tail.hazard - odds * apart};
  }
  // From whichever of the limit and the mean is nearer, which keeps the digits.
  return {interval.high < 0 ? near - scale * tail.depth : mean - scale * tail.hazard,
          scale * scale * tail.variance};
}

double TruncatedNormal::cdf(double x) const {
  if (x <= low || x >= high) return x <= low ? 0 : 1;
  return std::min(1.0, std::exp(TruncatedNormal{mean, deviation, low, x}.log_mass() - log_mass()));
}

double TruncatedNormal::quantile(double share) const {
  const StandardInterval interval(*this);
  const double ratio = std::exp(interval.log_ratio());
  const double own = interval.sign > 0 ? share : 1 - share;
  const double standard =
      normal_limit_of(log_normal_cdf(interval.high) + std::log(ratio + own * (1 - ratio)));
  return std::clamp(mean + interval.sign * deviation * standard, low, high);
}

}  // namespace lingauss
