#include "tuning/calibration/fold_calibration.h"

#include <cmath>

#include "tuning/calibration/held_out_population.h"
#include "tuning/calibration/session_correlation.h"
#include "tuning/calibration/set_damping.h"
#include "tuning/calibration/trial_information.h"

namespace lingauss {
namespace {

bool targets_share_sessions(const HeldOutFold& fold, std::span<const Index> sessions) {
  return std::ranges::any_of(std::span(fold.trials).first(fold.targets), [&](const Trial& trial) {
    return sessions[fold.row_numbers[trial.enroll]] == sessions[fold.row_numbers[trial.test]];
  });
}

void learn_sessions(std::span<const HeldOutFold> folds, const VerifierOptions& options,
                    Verifier::Chain& chain, std::vector<Message>& warnings) {
  const bool are_shared = std::ranges::any_of(
      folds, [&](const HeldOutFold& fold) { return targets_share_sessions(fold, options.sessions); });
  if (are_shared) {
    warnings.emplace_back(
        "Too few identities have more than one session, so the calibration rests on pairs from the same "
        "session, "
        "and will understate matches between different ones.");
  }
  if (options.session_correlation) return;
  const std::optional<double> estimate = estimate_session_correlation(folds, options.sessions);
  chain.session_correlation = estimate.value_or(0);
  if (!estimate) {
    warnings.push_back(message(
        "No held-out identity has both two samples of one session and another session, so the samples of a "
        "session are taken to be independent. If they are not, give ",
        mention::option("session_correlation"), "."));
  }
}

}  // namespace

void calibrate_on_folds(std::span<const HeldOutFold> folds, const TuningSample& sample, double cosine_eer,
                        const VerifierOptions& options, VerifierFit& fit, const Execution& execution) {
  Index identities = 0;
  SplitScores scores;
  for (const HeldOutFold& fold : folds) {
    identities += std::ssize(identity_ranges(fold.labels));
    scores.targets.insert(scores.targets.end(), fold.scores.begin(), fold.scores.begin() + fold.targets);
    scores.nontargets.insert(scores.nontargets.end(), fold.scores.begin() + fold.targets, fold.scores.end());
  }
  const double information =
      options.calibrate ? information_share(folds[0].verifier, folds[0].rows, execution) : 0;
  ScoreCalibration calibration({.may_bend = options.fits_curve, .information = information});
  if (options.calibrate) calibration = calibration.fitted(scores);
  Verifier::Chain chain = fit.model.chain();
  chain.calibration = calibration.validated(std::move(scores), identities);
  const TrialFigures& figures = chain.calibration.parameters().validation.value();
  chain.held_out = {
      .identities = identities, .eer = figures.eer, .min_cllr = figures.min_cllr, .cosine_eer = cosine_eer};
  if (!options.sessions.empty()) {
    learn_sessions(folds, options, chain, fit.summary.warnings);
    if (options.calibrate) chain.calibration = with_set_damping(folds, options.sessions, chain, execution);
  }
  chain.population = std::make_shared<const Population>(held_out_population(folds, sample, execution));
  fit.model = Verifier(std::move(chain));
}

void leave_uncalibrated(const std::string& reason, const VerifierOptions& options, VerifierFit& fit) {
  Verifier::Chain chain = fit.model.chain();
  ScoreCalibration::Parameters cautious{.may_bend = options.fits_curve};
  if (options.calibrate) {
    // Raw ratios from few identities are overconfident, the more so the more directions they add up.
    cautious.line.slope = 1 / std::sqrt(static_cast<double>(std::max<Index>(1, chain.model.rank())));
    cautious.information = 1;
  }
  chain.calibration = ScoreCalibration(std::move(cautious));
  fit.model = Verifier(std::move(chain));
  fit.summary.warnings.push_back(reason +
                                 ", so the choices are cautious defaults and the scores are not calibrated.");
}

}  // namespace lingauss
