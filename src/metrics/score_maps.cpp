#include <algorithm>
#include <tuple>

#include "base/parallel.h"
#include "lingauss/calibration.h"
#include "metrics/regression.h"

namespace lingauss {
namespace {

/// At most `most` of the scores, evenly spaced, after the curve.
Matrix curved_column(std::span<const double> scores, const ScoreCurve& curve, Index most) {
  const Index size = std::min<Index>(std::ssize(scores), most);
  Matrix column(size, 1);
  for (Index i = 0; i < size; ++i) column(i, 0) = curve(scores[i * std::ssize(scores) / size]);
  return column;
}

Regression regress_on_curve(std::span<const double> targets, std::span<const double> nontargets,
                            const ScoreCurve& curve, Index most = std::numeric_limits<Index>::max()) {
  return logistic_regression(curved_column(targets, curve, most), curved_column(nontargets, curve, most),
                             kSerial);
}

Calibration rising_line(const Regression& regression) {
  const double centre = regression.centre[0];
  const double spread = regression.spread[0];
  if (spread == 0) return {1, -centre};
  // Scores that tell nothing keep their order, and shrink to almost 0.
  constexpr double kLeastSlope = 1e-3;
  const double least = kLeastSlope / spread;
  if (regression.fusion.weights[0] < least) return {least, -least * centre};
  return {regression.fusion.weights[0], regression.fusion.offset};
}

}  // namespace

ScoreCurve choose_score_curve(std::span<const double> targets, std::span<const double> nontargets) {
  // Enough trials of a class to compare curves with two parameters.
  constexpr Index kMostTrials = 20'000;
  // Each bend must be worth about as much as Akaike's criterion asks of two more parameters, in nats for the
  // smaller class, and a share of the loss besides, since trials that share sources are not independent.
  constexpr double kNatsForBend = 2;
  constexpr double kLeastShare = 0.01;
  const Regression straight = regress_on_curve(targets, nontargets, {}, kMostTrials);
  const Calibration line = rising_line(straight);
  const auto fewer = static_cast<double>(std::min(targets.size(), nontargets.size()));
  const double loss_to_beat = straight.loss * (1 - kLeastShare) - kNatsForBend / fewer;
  ScoreCurve best;
  double least_loss = straight.loss;
  const auto consider = [&](const ScoreCurve& curve) {
    const double loss = regress_on_curve(targets, nontargets, curve, kMostTrials).loss;
    if (loss < least_loss) std::tie(best, least_loss) = std::pair(curve, loss);
  };
  // The curve is steepest about where the line gives a ratio of 1, or toward the typical target. Widths are
  // in nats of the line's ratios, so they do not depend on the scores' unit.
  for (const double centre : {-line.offset / line.slope, straight.centre[0]}) {
    for (const double nats : {0.25, 1.0, 4.0}) consider({centre, nats / line.slope});
  }
  if (best.straight()) return best;
  // A compass search. The loss is so flat near its minimum that finer steps gain nothing.
  constexpr int kMostRounds = 8;
  constexpr double kLeastStep = 0.25;
  double step = 1;
  for (int round = 0; round < kMostRounds && step >= kLeastStep; ++round) {
    const ScoreCurve before = best;
    for (const double signed_step : {-step, step})
      consider({before.centre + signed_step * before.width / 2, before.width});
    const double centre = best.centre;
    for (const double signed_step : {-step, step}) consider({centre, before.width * std::exp2(signed_step)});
    if (best == before) step /= 2;
  }
  return least_loss < loss_to_beat ? best : ScoreCurve();
}

Calibration fit_calibration(std::span<const double> targets, std::span<const double> nontargets) {
  return rising_line(regress_on_curve(targets, nontargets, {}));
}

CurveCalibration fit_curve_calibration(std::span<const double> targets, std::span<const double> nontargets) {
  const ScoreCurve curve = choose_score_curve(targets, nontargets);
  return {curve, rising_line(regress_on_curve(targets, nontargets, curve))};
}

Fusion fit_fusion(const Matrix& targets, const Matrix& nontargets, const Execution& execution) {
  return logistic_regression(targets, nontargets, execution).fusion;
}

}  // namespace lingauss
