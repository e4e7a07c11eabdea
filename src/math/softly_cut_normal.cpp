#include "math/softly_cut_normal.h"

namespace lingauss {

TruncatedNormal SoftlyCutNormal::blurred() const {
  return {normal.mean, std::sqrt(normal.deviation * normal.deviation + edge.width * edge.width), normal.low,
          normal.high};
}

double SoftlyCutNormal::slope() const {
  const double variance = normal.deviation * normal.deviation;
  return variance / (variance + edge.width * edge.width);
}

double SoftlyCutNormal::share_cut() const {
  if (edge.chance == 0) return 1;
  const double cut = (1 - edge.chance) * std::exp(blurred().log_mass());
  return cut / (cut + edge.chance);
}

double SoftlyCutNormal::log_mass() const {
  if (edge.is_hard()) return normal.log_mass();
  const double cut = blurred().log_mass();
  return edge.chance == 0 ? cut : std::log(edge.chance + (1 - edge.chance) * std::exp(cut));
}

TruncatedNormal::Moments SoftlyCutNormal::moments() const {
  if (edge.is_hard()) return normal.moments();
  // A mixture of the normal distribution itself and of its regression on the truncated sum.
  const TruncatedNormal::Moments sum = blurred().moments();
  const double shift = slope() * (sum.mean - normal.mean);
  const double variance = slope() * (edge.width * edge.width + slope() * sum.variance);
  const double share = share_cut();
  return {normal.mean + share * shift,
          share * variance + (1 - share) * (normal.deviation * normal.deviation + share * shift * shift)};
}

TruncatedNormal SoftlyCutNormal::as_truncated() const {
  if (edge.is_hard()) return normal;
  const auto [mean, variance] = moments();
  return {mean, std::sqrt(variance)};
}

}  // namespace lingauss
