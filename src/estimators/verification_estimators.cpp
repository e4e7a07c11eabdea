// The estimators of identities, as hosts know them. After a change here, run scripts/generate.

#include "estimators/option_list.h"
#include "lingauss/joint_bayesian.h"
#include "lingauss/tuning.h"

namespace lingauss {
namespace {

/// The options that tuning chooses where they are "auto".
void list_choices(OptionList& option, VerifierOptions& options) {
  constexpr std::nullopt_t kTuned = std::nullopt;
  option.number("n_components", options.components, whole_from(1), {{"auto", kTuned}, {kNone, kLargestCount}},
                "How many principal axes to keep. `none` keeps every one.");
  option.choice("standardize", options.standardization,
                {{true, Standardization::scale},
                 {false, Standardization::none},
                 {"soft", Standardization::soften},
                 {"auto", kTuned}},
                "Scale each column to unit variance. `'soft'` then also draws in long tails.");
  option.choice("length_norm", options.length_norm, {{true, true}, {false, false}, {"auto", kTuned}},
                "Scale each centred vector to one length.");
  option.number("within_shrinkage", options.within_shrinkage, real_from(0, 1), {{"auto", kTuned}},
                "How far the within covariance is moved toward a multiple of I.");
  option.number("between_shrinkage", options.between_shrinkage, real_from(0, 1), {{"auto", kTuned}},
                "How far the between covariance is moved toward its target.");
  option.choice("between_target", options.between_target,
                {{"identity", BetweenTarget::identity}, {"total", BetweenTarget::total}, {"auto", kTuned}},
                "That target: a multiple of I, or of the total covariance.");
  option.choice(
      "rescale", options.rescaling,
      {{true, Rescaling::weighted}, {false, Rescaling::none}, {"kaldi", Rescaling::kaldi}, {"auto", kTuned}},
      "Scale each vector, in the model's coordinates, to the length that the model expects. `'kaldi'` "
      "measures that length as Kaldi's scorer does.");
}

/// Those of them that are given only by name.
void list_nonlinear_choices(OptionList& option, VerifierOptions& options) {
  constexpr std::nullopt_t kTuned = std::nullopt;
  option.choice(
      "warp", options.warp,
      {{"auto", kTuned}, {kNone, ColumnWarp::none}, {"log", ColumnWarp::log}, {"rank", ColumnWarp::rank}},
      "`'log'` takes logarithms of the positive columns. `'rank'` maps each column through its training "
      "distribution to a normal one. `'auto'` takes one where it wins clearly, unless a format is given.");
  option.number("kernel_features", options.kernel_features, {0, kMostKernelFeatures, true},
                {{"auto", kTuned}},
                "How many features of a Gaussian kernel to append at most. `'auto'` is as for the warp.");
}

void list_verifier(OptionList& option, VerifierOptions& options) {
  list_choices(option, options);
  option.flag("calibrate", options.calibrate, "Map the scores through a line fitted to held-out trials.");
  option.choice(
      "compatible_with", options.compatible_with,
      {{kNone, Compatibility::none}, {"kaldi", Compatibility::kaldi}, {"pyannote", Compatibility::pyannote}},
      "Choose only among what that format can express, so that an export succeeds.");
  list_nonlinear_choices(option, options);
  option.seed(options.seed, "Deals the identities into folds.");
  option.number("tol", options.tolerance, real_from(0), {},
                "The final fit's EM stops when a step gains less than this, in nats for each training cell.");
  option.number("max_iter", options.max_iterations, whole_from(1), {}, "The most steps of that EM.");
  option.number(
      "session_correlation", options.session_correlation, real_from(0, 1), {{"auto", std::nullopt}},
      "The share of an identity's variation that the samples of one recording session have in common. "
      "`'auto'` estimates it from the training rows' sessions, and is a cautious 0.35 without them.");
  using Shape = CalibrationShape;
  option.choice("calibration", options.calibration,
                {{"auto", Shape::soft_tails}, {"line", Shape::line}, {"curve", Shape::curve}},
                "`'auto'` is the line, but past what the held-out trials support a score grows only slowly. "
                "`'curve'` may bend the whole line, and allows no `embed`.");
  option.flag("trust_input", options.trust_input,
              "Take a gap code, a row counter, a column that gives the label away or a row of zeros for a "
              "measurement, and believe every label.");
}

void list_joint_bayesian(OptionList& option, JointBayesianOptions& options) {
  using Method = JointBayesianMethod;
  option.choice("method", options.method,
                {{"em", Method::em}, {"paper", Method::paper}, {"scatter", Method::scatter}},
                "Exact maximum likelihood; the update of Chen et al. (2012); or LDA's scatter matrices.");
  option.number("tol", options.tolerance, real_from(0), {},
                "EM stops when a step gains less than this, in nats for each training cell.");
  option.number("max_iter", options.max_iterations, whole_from(1), {{kNone, std::nullopt}},
                "The most steps. By default it is 1000 for `'em'` and 5 for `'paper'`.");
  option.flag(
      "trust_input", options.trust_input,
      "Fit in spite of a gap code, a row counter, a column that gives the label away or fewer repeats "
      "than columns, and take a row of zeros for a measurement.");
}

}  // namespace

std::vector<EstimatorKind> verification_estimators() {
  return {
      with_options({.name = "Verifier",
                    .short_name = "verifier",
                    .summary = "Fit a verifier that tunes and calibrates itself. Start here.",
                    .needs_labels = true},
                   list_verifier, fit_verifier),
      with_options({.name = "JointBayesian",
                    .short_name = "joint-bayesian",
                    .summary = "Fit plain Joint Bayesian (two-covariance PLDA). It does no preprocessing.",
                    .needs_labels = true,
                    .reads_once = true},
                   list_joint_bayesian,
                   [](const auto&... arguments) { return fit_joint_bayesian(arguments...); }),
  };
}

OptionValues chosen_options(const Choices& choices) {
  VerifierOptions fixed{.components = choices.components,
                        .standardization = choices.standardization,
                        .length_norm = choices.length_norm,
                        .within_shrinkage = choices.within_shrinkage,
                        .between_shrinkage = choices.between_shrinkage,
                        .between_target = choices.between_target,
                        .rescaling = choices.rescaling,
                        .warp = choices.warp,
                        .kernel_features = choices.kernel_features};
  OptionList option({});
  list_choices(option, fixed);
  list_nonlinear_choices(option, fixed);
  OptionValues values;
  for (Option& listed : std::move(option).finish("Verifier"))
    values[listed.name] = std::move(listed.default_value);
  return values;
}

}  // namespace lingauss
