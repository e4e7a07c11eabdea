#pragma once

#include <limits>
#include <random>

namespace lingauss {

/// N(mean, deviation^2), given that the value lies between `low` and `high`. Either may be infinite. Results
/// keep their digits however far out in a tail the limits are.
struct TruncatedNormal {
  struct Moments {
    double mean;
    double variance;
  };

  double mean = 0;
  double deviation = 1;
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();

  /// The logarithm of the probability that the normal distribution gives the interval.
  [[nodiscard]] double log_mass() const;
  [[nodiscard]] Moments moments() const;
  /// The probability of a value below x.
  [[nodiscard]] double cdf(double x) const;
  /// The inverse of that, for a share between 0 and 1.
  [[nodiscard]] double quantile(double share) const;

  template <class Generator>
  double draw(Generator& random) const {
    constexpr double kMargin = 0x1p-53;  // The quantile of 0 or 1 can be infinite.
    return quantile(std::uniform_real_distribution<double>(kMargin, 1 - kMargin)(random));
  }
};

}  // namespace lingauss
