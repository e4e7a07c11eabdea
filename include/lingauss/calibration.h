#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <span>
#include <vector>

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

/// Soft tails: a score at a distance t past a bound moves only log(1 + t) further. That changes no order,
/// where clipping makes ties.
inline double softened(double score, const Bounds& bounds) {
  const double within = std::clamp(score, bounds.low, bounds.high);
  return within + std::copysign(std::log1p(std::abs(score - within)), score - within);
}

/// The empirical lower and upper bounds (ELUB) of Vergeer et al. (2016): how large a ratio these calibrated
/// scores can support. They may come in any order.
Bounds empirical_bounds(std::span<const double> targets, std::span<const double> nontargets);

/// How a calibration did on the trials that it was fitted to.
struct TrialFigures {
  /// That a fit held out to make the trials, or 0 where the trials were given.
  Index identities = 0;
  Index targets = 0;
  Index nontargets = 0;
  double eer = 0;
  double cllr = 0;
  double min_cllr = 0;
};

/// The line for a trial with this `share` of the information of those that `line` was fitted to. A slope a
/// corrects faults of a model that add up over the directions that a trial sees, so the excess 1 / a - 1 and
/// the offset both go by the share. With no information, the score is the raw ratio, which is then near 0.
Calibration attenuated(const Calibration& line, double share);

/// The map from raw scores to log-likelihood ratios, with the record of the trials behind it. It is
/// immutable, so the two cannot part. The default leaves scores as they are.
class ScoreCalibration {
 public:
  struct Parameters {
    /// A score passes the curve, and then the line.
    ScoreCurve curve = {};
    Calibration line = {};
    /// Whether a fit may bend the curve.
    bool may_bend = false;
    /// The scores that its trials can support, and whether scores are clipped to them.
    std::optional<Bounds> bounds = std::nullopt;
    bool is_clipped = false;
    std::optional<TrialFigures> validation = std::nullopt;
    /// Whether a validation sets the tails at its bounds, and where they begin. A curve has none.
    bool may_soften = false;
    std::optional<Bounds> tails = std::nullopt;

    /// The share of a complete pair's information under which gaps attenuate the line. With 0 they never do.
    double information = 0;
    /// From 0 to `kMostSetDamping`. Sets with w times the information of a single pair have their score
    /// divided by w to this power.
    double set_damping = 0;
    /// Once it is recalibrated: the line before that, and a digest of each recalibration's scores.
    std::optional<Calibration> first_line = std::nullopt;
    std::vector<Index> digests = {};
  };
  /// Real sets' ratios grow faster than their information, so the power may pass 1.
  static constexpr double kMostSetDamping = 2;

  ScoreCalibration();
  explicit ScoreCalibration(Parameters parameters);

  [[nodiscard]] const Parameters& parameters() const { return parameters_; }
  double operator()(double raw) const { return limited(unlimited(raw)); }

  /// With the line, and the curve if it may bend, fitted to raw scores. Nothing has validated the result.
  [[nodiscard]] ScoreCalibration fitted(const SplitScores& raw) const;
  /// With the bounds and the figures of these raw scores. The bounds go only the share `trust` of their way.
  [[nodiscard]] ScoreCalibration validated(SplitScores raw, Index held_out_identities = 0,
                                           double trust = 1) const;
  /// Both, on scores that this calibration gave. It refuses the very scores of an earlier recalibration,
  /// which would correct it twice.
  [[nodiscard]] ScoreCalibration recalibrated(std::span<const double> scores,
                                              std::span<const bool> is_target) const;
  /// Throws if there are no bounds.
  [[nodiscard]] ScoreCalibration clipped() const;
  /// For the scores of a model that has changed since its trials.
  [[nodiscard]] ScoreCalibration without_validation() const;

  // Products and searches need a score that is a line in the raw ratio. So they compute the map's tangent
  // where it crosses 0, and then `from_tangent`, which leaves 0 in place and changes no order.

  [[nodiscard]] const Calibration& tangent() const { return tangent_; }
  /// The same for a trial with `multiple` times the information of a complete pair of single rows.
  [[nodiscard]] Calibration tangent(double multiple, bool has_gaps) const;
  /// Whether the tangent and the tails are all that there is.
  [[nodiscard]] bool is_line() const { return parameters_.curve.straight() && !parameters_.is_clipped; }
  /// A search's minus infinity, for nobody, stays.
  [[nodiscard]] double from_tangent(double score) const {
    if (score == 0 || std::isinf(score)) return score;
    return limited(parameters_.curve.straight() ? score
                                                : unlimited((score - tangent_.offset) / tangent_.slope));
  }

  /// Whether every score is the same under both.
  [[nodiscard]] bool scores_like(const ScoreCalibration& other) const;

 private:
  [[nodiscard]] double unlimited(double raw) const {
    return parameters_.line.slope * parameters_.curve(raw) + parameters_.line.offset;
  }
  [[nodiscard]] double limited(double score) const {
    return std::clamp(parameters_.tails ? softened(score, *parameters_.tails) : score, lowest_, highest_);
  }
  /// The inverse of the map without its clipping.
  [[nodiscard]] double raw_score(double score) const;

  Parameters parameters_;
  Calibration tangent_;
  double lowest_ = -std::numeric_limits<double>::infinity();
  double highest_ = std::numeric_limits<double>::infinity();
};

}  // namespace lingauss
