#include "tuning/calibration/fold_calibration.h"

#include <cmath>

#include "tuning/calibration/held_out_population.h"
#include "tuning/calibration/session_correlation.h"
#include "tuning/calibration/set_damping.h"
#include "tuning/calibration/trial_information.h"

namespace lingauss {
namespace {

/// Without sessions, the independence of a set's samples cannot be checked, and to assume it is the dangerous
/// side. This share cuts the Cllr of x-vectors from one recording from 35 to 1.1. That of glass, whose
/// repeats are independent, rises from 0.008 to 0.009.
constexpr double kCautiousCorrelation = 0.35;

/// Raw ratios from few identities are overconfident, the more so the more directions they add up.
double cautious_slope(const JointBayesian& model) {
  return 1 / std::sqrt(static_cast<double>(std::max<Index>(1, model.rank())));
}

/// How far the trials of these identities outweigh the cautious line and bounds of 0. With six identities the
/// cautious line alone did better on five of six real sets, and with sixteen the trials' did as well.
double trust_in(Index identities) {
  constexpr double kMostWithoutTrust = 5;
  constexpr double kEnough = 20;
  return std::clamp((static_cast<double>(identities) - kMostWithoutTrust) / (kEnough - kMostWithoutTrust),
                    0.0, 1.0);
}

/// It moves the slope, in its logarithm, and the raw score of no evidence toward the cautious line's.
ScoreCalibration with_caution(const ScoreCalibration& fitted, double slope, double trust) {
  ScoreCalibration::Parameters parameters = fitted.parameters();
  Calibration& line = parameters.line;
  const double gain = std::pow(slope / line.slope, 1 - trust);
  line = {.slope = gain * line.slope, .offset = gain * trust * line.offset};
  return ScoreCalibration(std::move(parameters));
}

/// The fit's chain, with what needs no held-out identities.
Verifier::Chain chain_with_defaults(const VerifierFit& fit, const TuningSample& sample,
                                    const VerifierOptions& options) {
  Verifier::Chain chain = fit.model.chain();
  chain.model = chain.model.with_record(sample.record);
  // No other program's format has a place for the correlation.
  chain.session_correlation = options.session_correlation.value_or(
      options.compatible_with == Compatibility::none ? kCautiousCorrelation : 0);
  return chain;
}

ScoreCalibration::Parameters shape_of(const VerifierOptions& options) {
  return {.may_bend = options.calibration == CalibrationShape::curve,
          .may_soften = options.calibrate && options.calibration == CalibrationShape::soft_tails};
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
  chain.session_correlation = estimate.value_or(chain.session_correlation);
  if (!estimate) {
    warnings.push_back(message(
        "No held-out identity has both two samples of one session and another session, so the samples of a "
        "session are taken to have a correlation of ",
        chain.session_correlation, ". If you know better, give ", mention::option("session_correlation"),
        "."));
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
  Verifier::Chain chain = chain_with_defaults(fit, sample, options);
  ScoreCalibration::Parameters shape = shape_of(options);
  if (options.calibrate) shape.information = information_share(folds[0].verifier, folds[0].rows, execution);
  const double trust = shape.may_soften ? trust_in(identities) : 1;
  ScoreCalibration calibration(std::move(shape));
  if (options.calibrate)
    calibration = with_caution(calibration.fitted(scores), cautious_slope(chain.model), trust);
  chain.calibration = calibration.validated(std::move(scores), identities, trust);
  const TrialFigures figures = chain.calibration.parameters().validation.value_or(TrialFigures());
  chain.held_out = {
      .identities = identities, .eer = figures.eer, .min_cllr = figures.min_cllr, .cosine_eer = cosine_eer};
  if (!options.sessions.empty()) {
    learn_sessions(folds, options, chain, fit.summary.warnings);
    if (options.calibrate) chain.calibration = with_set_damping(folds, options.sessions, chain, execution);
  }
  chain.population = std::make_shared<const Population>(held_out_population(folds, sample, execution));
  fit.model = Verifier(std::move(chain));
}

void leave_uncalibrated(const std::string& reason, const TuningSample& sample, const VerifierOptions& options,
                        VerifierFit& fit) {
  Verifier::Chain chain = chain_with_defaults(fit, sample, options);
  ScoreCalibration::Parameters cautious = shape_of(options);
  if (options.calibrate) {
    cautious.line.slope = cautious_slope(chain.model);
    cautious.information = 1;
  }
  if (cautious.may_soften) cautious.tails = Bounds();
  // Fewer may lie close together in some column by chance, and a new identity would then be far.
  constexpr std::size_t kLeastIdentitiesForRanges = 4;
  if (identity_ranges(sample.labels).size() >= kLeastIdentitiesForRanges)
    chain.population = std::make_shared<const Population>(population_of_columns(sample));
  chain.calibration = ScoreCalibration(std::move(cautious));
  fit.model = Verifier(std::move(chain));
  fit.summary.warnings.emplace_back(
      reason + ", so the choices are cautious defaults and the scores are not calibrated.");
}

}  // namespace lingauss
