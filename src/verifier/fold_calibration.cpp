#include "verifier/fold_calibration.h"

#include <cmath>

namespace lingauss {

void calibrate_on_folds(std::span<const HeldOutFold> folds, const VerifierOptions& options,
                        VerifierFit& fit) {
  SplitScores scores;
  for (const HeldOutFold& fold : folds) {
    scores.targets.insert(scores.targets.end(), fold.scores.begin(), fold.scores.begin() + fold.targets);
    scores.nontargets.insert(scores.nontargets.end(), fold.scores.begin() + fold.targets, fold.scores.end());
  }
  const Calibration line =
      options.calibrate ? fit_calibration(scores.targets, scores.nontargets) : Calibration();
  fit.model = fit.model.with_calibration(line);
  for (auto* part : {&scores.targets, &scores.nontargets}) {
    for (double& score : *part) score = line.slope * score + line.offset;
  }
  const Evaluation held_out(std::move(scores.targets), std::move(scores.nontargets));
  fit.selection.eer = held_out.eer();
  fit.selection.cllr = held_out.cllr();
  fit.selection.min_cllr = held_out.min_cllr();
}

void leave_uncalibrated(const std::string& reason, const VerifierOptions& options, VerifierFit& fit) {
  // Raw ratios from few identities are overconfident, the more so the more directions they add up.
  const double slope = 1 / std::sqrt(static_cast<double>(std::max<Index>(1, fit.model.model().rank())));
  if (options.calibrate) fit.model = fit.model.with_calibration({slope, 0});
  fit.summary.warnings.push_back(reason +
                                 ", so the choices are cautious defaults and the scores are not calibrated.");
}

}  // namespace lingauss
