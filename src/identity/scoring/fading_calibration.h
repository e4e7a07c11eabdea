#pragma once

#include <algorithm>
#include <cmath>

#include "identity/scoring/set_sums.h"
#include "identity/sets/diagonal_form.h"
#include "lingauss/metrics.h"

// A calibration's line fits only trials as informative as those that it was fitted to. What two sets can tell
// of each other, before their values are seen, is their mutual information under the model:
//
//   I = L(0) of their union, less the L(0) of each.
//
// It grows with the sets' sizes and falls with their gaps. The slope a corrects faults of the model that add
// up over the directions that a trial sees. So a trial with a share w of the information of the calibration's
// own trials has w times the excess 1 / a - 1, and the offset w b. With nothing to go by, the score is the
// raw ratio, which is then near 0.

namespace lingauss {

/// I for two single, complete rows.
inline double complete_pair_information(const JointBayesian& model) {
  const Vector psi = scoring_variances(model);
  return log_growth(psi, 1) - log_growth(psi, 2) / 2;
}

/// I, given L(0) of the union.
inline double mutual_information(const SetSums& first, Index a, const SetSums& second, Index b,
                                 double joint_at_zero) {
  return joint_at_zero - (first.at_zero(a) + second.at_zero(b));
}

struct FadingCalibration {
  Calibration line;
  /// The line as it was fitted to held-out pairs, before any recalibration.
  Calibration first_line = line;
  /// I of those pairs. With 0, nothing fades.
  double information = 0;
  /// Where I is w times `pair_information` for a w above 1, the first line is divided by w to this power.
  double damping = 0;
  double pair_information = 0;

  /// The line for two sets, given L(0) of their union.
  [[nodiscard]] Calibration between(const SetSums& first, Index a, const SetSums& second, Index b,
                                    double joint_at_zero) const {
    const bool fades =
        information > 0 && !(first.information(a).lost.empty() && second.information(b).lost.empty());
    return fades || damping > 0 ? at(mutual_information(first, a, second, b, joint_at_zero), fades) : line;
  }

  /// The line for sets with this I. Only those with gaps fade.
  [[nodiscard]] Calibration at(double mutual, bool fades) const {
    const double share = fades ? std::clamp(mutual / information, 0.0, 1.0) : 1;
    const double weight =
        damping > 0 && mutual > pair_information ? std::pow(pair_information / mutual, damping) : 1;
    if (share == 1 && weight == 1) return line;
    // A recalibration saw only scores, whose trials may have had gaps, so it holds in full down to this
    // share. Two rows that each lack half of their cells at random still have it.
    constexpr double kLeastFullShare = 0.2;
    const double gain = line.slope / first_line.slope;
    const Calibration inner = faded(first_line, share);
    const Calibration outer =
        faded({gain, line.offset - gain * first_line.offset}, std::min(1.0, share / kLeastFullShare));
    return {outer.slope * weight * inner.slope, outer.slope * weight * inner.offset + outer.offset};
  }

 private:
  static Calibration faded(const Calibration& whole, double share) {
    return {1 / std::lerp(1.0, 1 / whole.slope, share), share * whole.offset};
  }
};

}  // namespace lingauss
