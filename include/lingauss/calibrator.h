#pragma once

#include <span>
#include <vector>

#include "lingauss/calibration.h"
#include "lingauss/execution.h"
#include "lingauss/summary.h"
#include "lingauss/warnings.h"

namespace lingauss {

/// Turns the scores of one or more systems, with any side information, into natural-log likelihood ratios. A
/// row is a trial: `scores` has a column for each system, and `quality` may be empty.
class Calibrator {
 public:
  /// How a trial's values become one raw score.
  struct Inputs {
    /// One for each system.
    std::vector<ScoreCurve> curves;
    /// Of the systems' curved scores, then of the side information.
    Vector weights;
    /// The least and the greatest value in training of each column of side information.
    Vector least_quality;
    Vector greatest_quality;
  };

  Calibrator(Inputs inputs, ScoreCalibration calibration);

  [[nodiscard]] const Inputs& inputs() const { return inputs_; }
  /// Its line only adds an offset, since the weights hold the scale.
  [[nodiscard]] const ScoreCalibration& calibration() const { return calibration_; }
  [[nodiscard]] Index systems() const { return std::ssize(inputs_.curves); }
  /// Of the scores and the side information together.
  [[nodiscard]] Index columns() const { return inputs_.weights.size(); }

  /// `bounded` clips the ratios to the bounds.
  [[nodiscard]] Vector transform(Rows scores, Rows quality = {}, bool bounded = false,
                                 const Execution& execution = {}, Warnings* warnings = nullptr) const;

 private:
  Inputs inputs_;
  ScoreCalibration calibration_;
};

struct CalibratorOptions {
  /// Whether each system's scores may pass a `ScoreCurve` first.
  bool curve = false;
  /// Takes a gap code, such as -999, for a score.
  bool trust_input = false;
};

struct CalibratorFit {
  Calibrator model;
  FitSummary summary;
};

/// By `fit_fusion`. A weight may be negative, so distances will do as scores.
CalibratorFit fit_calibrator(Rows scores, std::span<const bool> is_target, Rows quality = {},
                             const CalibratorOptions& options = {}, const Execution& execution = {});

}  // namespace lingauss
