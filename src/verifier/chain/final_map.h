#pragma once

#include <algorithm>
#include <cmath>

#include "lingauss/verifier.h"

// Products and searches need a score that is a line in the raw ratio. So a curved calibration is computed as
// its tangent where it crosses 0, followed by a fixed rising map. That map leaves 0 in place, and changes no
// order.

namespace lingauss {

class FinalMap {
 public:
  explicit FinalMap(const Verifier::Chain& chain)
      : curve_(chain.curve), line_(chain.calibration), tangent_(chain.calibration) {
    if (chain.is_bounded) bounds_ = chain.bounds;
    if (curve_.straight()) return;
    const double crossing = uncurved(0);
    tangent_.slope = line_.slope / std::hypot(1.0, (crossing - curve_.centre) / curve_.width);
    tangent_.offset = -tangent_.slope * crossing;
  }

  [[nodiscard]] const Calibration& tangent() const { return tangent_; }
  [[nodiscard]] bool changes_scores() const { return bounds_ || !curve_.straight(); }

  /// The score, from that of the tangent. A search's minus infinity, for nobody, stays.
  double operator()(double score) const {
    if (score == 0 || std::isinf(score)) return score;
    if (!curve_.straight())
      score = line_.slope * curve_((score - tangent_.offset) / tangent_.slope) + line_.offset;
    return bounds_ ? std::clamp(score, bounds_->low, bounds_->high) : score;
  }

  /// The raw ratio of complete rows with this score.
  [[nodiscard]] double uncurved(double score) const {
    const double curved = (score - line_.offset) / line_.slope;
    return curve_.straight()
               ? curved
               : curve_.centre + curve_.width * std::sinh((curved - curve_.centre) / curve_.width);
  }

 private:
  ScoreCurve curve_;
  Calibration line_;
  Calibration tangent_;
  std::optional<Bounds> bounds_;
};

}  // namespace lingauss
