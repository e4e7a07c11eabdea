#pragma once

#include <cmath>
#include <limits>
#include <span>

#include "lingauss/execution.h"
#include "lingauss/metrics.h"

// Maps from scores to natural-log likelihood ratios, beyond the line of `fit_calibration`.

namespace lingauss {

/// A rising curve that leaves the scores near `centre` as they are, and draws in those that lie more than
/// `width` from it.
struct ScoreCurve {
  double centre = 0;
  double width = std::numeric_limits<double>::infinity();

  [[nodiscard]] bool straight() const { return std::isinf(width); }
  double operator()(double score) const {
    return straight() ? score : centre + width * std::asinh((score - centre) / width);
  }
  bool operator==(const ScoreCurve&) const = default;
};

/// A score passes the curve, and then the line.
struct CurveCalibration {
  ScoreCurve curve;
  Calibration line;
};

/// It stays straight unless bending it clearly lowers the loss of the line after it.
ScoreCurve choose_score_curve(std::span<const double> targets, std::span<const double> nontargets);

CurveCalibration fit_curve_calibration(std::span<const double> targets, std::span<const double> nontargets);

/// A trial's features become their inner product with `weights`, plus `offset`.
struct Fusion {
  Vector weights;
  double offset = 0;
};

/// The regression of `fit_calibration`, for trials that are rows of features: several systems' scores, and
/// side information. A constant feature gets no weight, and copies of one feature share theirs.
Fusion fit_fusion(const Matrix& targets, const Matrix& nontargets, const Execution& execution = {});

/// Natural logarithms, with `low` at most 0 and `high` at least 0.
struct Bounds {
  double low = 0;
  double high = 0;

  bool operator==(const Bounds&) const = default;
};

/// The empirical lower and upper bounds (ELUB) of Vergeer et al. (2016): how large a ratio these calibrated
/// scores can support. They may come in any order.
Bounds empirical_bounds(std::span<const double> targets, std::span<const double> nontargets);

}  // namespace lingauss
