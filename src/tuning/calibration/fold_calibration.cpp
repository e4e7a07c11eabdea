#include "tuning/calibration/fold_calibration.h"

#include <cmath>

#include "base/message.h"
#include "tuning/calibration/set_damping.h"
#include "tuning/calibration/trial_information.h"
#include "verifier/chain/calibrating.h"
#include "verifier/chain/population.h"
#include "verifier/scoring/sessions.h"

namespace lingauss {
namespace {

Verifier::Chain with_given_options(const Verifier& verifier, const VerifierOptions& options) {
  Verifier::Chain chain = verifier.chain();
  chain.calibration_information = options.calibrate ? 1 : 0;
  chain.fits_curve = options.fits_curve;
  chain.session_correlation = options.session_correlation.value_or(0);
  return chain;
}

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

void calibrate_on_folds(std::span<const HeldOutFold> folds, const VerifierOptions& options, VerifierFit& fit,
                        const Execution& execution) {
  SplitScores scores;
  for (const HeldOutFold& fold : folds) {
    scores.targets.insert(scores.targets.end(), fold.scores.begin(), fold.scores.begin() + fold.targets);
    scores.nontargets.insert(scores.nontargets.end(), fold.scores.begin() + fold.targets, fold.scores.end());
  }
  Verifier::Chain chain = with_given_options(fit.model, options);
  if (options.calibrate) {
    fit_chain_calibration(scores, chain);
    chain.calibration_information = information_share(folds[0].verifier, folds[0].rows, execution);
  }
  const Evaluation held_out = validate_calibration(std::move(scores), chain);
  fit.selection.eer = held_out.eer();
  fit.selection.cllr = held_out.cllr();
  fit.selection.min_cllr = held_out.min_cllr();
  if (!options.sessions.empty()) {
    learn_sessions(folds, options, chain, fit.summary.warnings);
    if (options.calibrate) chain.set_damping = fit_set_damping(folds, options.sessions, chain, execution);
  }
  chain.population = std::make_shared<const Population>(Population::of(folds, execution));
  fit.model = Verifier(std::move(chain));
}

void leave_uncalibrated(const std::string& reason, const VerifierOptions& options, VerifierFit& fit) {
  Verifier::Chain chain = with_given_options(fit.model, options);
  // Raw ratios from few identities are overconfident, the more so the more directions they add up.
  if (options.calibrate)
    chain.calibration.slope = 1 / std::sqrt(static_cast<double>(std::max<Index>(1, chain.model.rank())));
  fit.model = Verifier(std::move(chain));
  fit.summary.warnings.push_back(reason +
                                 ", so the choices are cautious defaults and the scores are not calibrated.");
}

}  // namespace lingauss
