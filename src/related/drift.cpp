#include "related/drift.h"

#include <algorithm>
#include <cmath>

namespace lingauss {

Drift Drift::of(const Matrix& signals, Index direction) {
  const auto row = signals.row(direction);
  return signals.cols() == 1 ? Drift{row[0]} : Drift{row[0], row[1], row[2], row[3], row[4]};
}

DriftStep::DriftStep(const Drift& drift, double step) : level_noise(drift.level_variance) {
  if (std::isfinite(step)) {
    keep = std::exp(-drift.decay * step);
    level_noise *= -std::expm1(-2 * drift.decay * step);
  }
  if (const double angle = drift.frequency * step; std::isfinite(angle)) {
    // exp(angle [0 1; -1 -2 damping])
    const double slowing = std::sqrt(1 - drift.damping * drift.damping);
    const double envelope = std::exp(-drift.damping * angle);
    const double cosine = envelope * std::cos(slowing * angle);
    pv = envelope * (slowing > 0 ? std::sin(slowing * angle) / slowing : angle);
    pp = cosine + drift.damping * pv;
    vv = cosine - drift.damping * pv;
  }
  // The stationary covariance is the variance times I, so the noise's is that times I - A A'.
  pp_noise = drift.wave_variance * std::max(1 - pp * pp - pv * pv, 0.0);
  vv_noise = drift.wave_variance * std::max(1 - vv * vv - pv * pv, 0.0);
  const double most = std::sqrt(pp_noise * vv_noise);
  pv_noise = std::clamp(drift.wave_variance * pv * (pp - vv), -most, most);
}

}  // namespace lingauss
