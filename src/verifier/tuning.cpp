#include "lingauss/tuning.h"

#include <cmath>

#include "identity/diagnostics.h"
#include "verifier/choice_search.h"
#include "verifier/cross_validation.h"

namespace lingauss {
namespace {

class Tuner {
 public:
  Tuner(const Dataset& data, const VerifierOptions& options, const Execution& execution)
      : data_(data),
        options_(options),
        execution_(execution),
        sample_(draw_sample(data, options.seed, execution)),
        sampled_(sample_.rows, sample_.labels),
        folds_(deal_folds(sample_, options.seed)) {}

  VerifierFit fit() {
    Choices choices = cautious_choices(options_);
    choices = search(choices, options_);
    if (!sample_.is_whole) {
      // The sample has settled the preprocessing. The other choices depend on how much data there is, so they
      // are searched again with every identity in training.
      const StagesKey key = key_of(choices);
      Preprocessing preprocessing = validation(choices).preprocessing();
      validations_.clear();
      validations_.try_emplace(key, data_, sample_, folds_, std::move(preprocessing), em(), execution_);
      VerifierOptions settled = options_;
      std::tie(settled.standardization, settled.length_norm) = key;
      choices = search(choices, settled);
    }
    VerifierFit result = final_fit(choices);
    calibrate(choices, result);
    return result;
  }

 private:
  using StagesKey = std::pair<Standardization, bool>;
  static StagesKey key_of(const Choices& choices) { return {choices.standardization, choices.length_norm}; }

  [[nodiscard]] JointBayesianOptions em() const {
    return {.tolerance = options_.tolerance, .max_iterations = options_.max_iterations};
  }

  CrossValidation& validation(const Choices& choices) {
    if (const auto known = validations_.find(key_of(choices)); known != validations_.end())
      return known->second;
    const ColumnScaling scaling = column_scaling(sample_, choices.standardization);
    // Length scaling changes the rows' weights and not their span, so both fronts share their axes.
    const auto sibling = validations_.find({choices.standardization, !choices.length_norm});
    Matrix axes = sibling != validations_.end()
                      ? sibling->second.preprocessing().axes
                      : wide_axes(sample_, scaling, options_.components.value_or(0), execution_);
    Preprocessing preprocessing = make_preprocessing(sample_, scaling, choices.length_norm, std::move(axes));
    return validations_
        .try_emplace(key_of(choices), sampled_, sample_, folds_, std::move(preprocessing), em(), execution_)
        .first->second;
  }

  /// The loss is minCllr: it looks at every operating point, and a few wrong labels cannot dominate it.
  Choices search(const Choices& start, const VerifierOptions& options) {
    if (folds_.size() == 0) return start;
    const HeldOutLoss loss = [&](const Choices& choices, std::span<const Rescaling> rescalings) {
      poll(execution_, {"Trying candidates", ++candidates_tried_});
      std::vector<double> losses(rescalings.size(), std::numeric_limits<double>::infinity());
      try {
        std::vector<SplitScores> scores = validation(choices).scores(choices, rescalings, execution_);
        parallel_for(execution_, std::ssize(scores), [&](Index r, int) {
          losses[r] = Evaluation(std::move(scores[r].targets), std::move(scores[r].nontargets)).min_cllr();
        });
      } catch (const SingularCovariance&) {  // NOLINT(bugprone-empty-catch): such a candidate just loses.
      }
      return losses;
    };
    const Preprocessing& preprocessing = validation(start).preprocessing();
    return search_choices(start, options, preprocessing.width(), preprocessing.axes.size() > 0, loss);
  }

  VerifierFit final_fit(const Choices& choices) {
    const Preprocessing& preprocessing = validation(choices).preprocessing();
    const Moments moments = validation(choices).moments();
    if (moments.between.identities() < 2)
      fail("all identities but one lie so far out that they cannot be used");

    Candidates candidates(moments, preprocessing.axes.size() == 0, em(), execution_);
    DiagonalForm form = candidates.form(choices, execution_);
    const Index columns = sample_.rows.cols();
    if (preprocessing.axes.size() > 0)
      form =
          DiagonalForm{Vector::Zero(columns), preprocessing.axes, preprocessing.axes}.then(form, execution_);
    const double deviation = candidates.residual_deviation(
        choices.components, columns - preprocessing.width(), preprocessing.outside_variance);
    // Kaldi averages an enrolment first, so a model that is meant for it must too.
    const bool pools_first = options_.compatible_with == Compatibility::kaldi &&
                             (choices.length_norm || choices.rescaling != Rescaling::none);
    const Estimate& estimate = candidates.estimate_for(choices.components);
    VerifierFit result{
        Verifier({preprocessing.stages(), to_model(std::move(form), Vector::Constant(columns, deviation)),
                  pools_first ? Pooling::before_stages : Pooling::after_stages, choices.rescaling}),
        {.rows = std::llround(moments.between.samples()),
         .identities = std::llround(moments.between.identities()),
         .iterations = estimate.iterations,
         .converged = estimate.converged,
         .log_likelihood_history = estimate.history},
        {.choices = choices, .wild_rows = validation(choices).outliers}};
    result.selection.choices.components = result.model.model().directions();
    if (!estimate.history.empty()) result.summary.log_likelihood = estimate.history.back();
    result.summary.warnings = sample_.warnings;
    warn_of_coverage(validation(choices).coverage, data_, result.summary.warnings);
    warn_of_rounding(result.model.model(), data_, result.summary.warnings);
    if (estimate.step_failed) result.summary.warnings.emplace_back(kFailedStepWarning);
    if (const Index wild = validation(choices).outliers; wild > 0) {
      result.summary.warnings.push_back(text("The fit leaves out ", wild,
                                             wild == 1 ? " row that lies" : " rows that lie",
                                             " far from all the others."));
    }
    if (candidates.identities_seem_alike(execution_)) result.summary.warnings.emplace_back(kChanceWarning);
    return result;
  }

  void calibrate(const Choices& choices, VerifierFit& result) {
    SplitScores scores;
    std::string obstacle =
        "There are too few identities to hold any out (6 with two or more samples are needed)";
    try {
      if (folds_.size() > 0)
        scores = validation(choices).scores(choices, {&choices.rescaling, 1}, execution_)[0];
    } catch (const SingularCovariance& error) {
      obstacle = text("With some identities held out, the others cannot be fitted (", error.what(), ")");
    }
    if (scores.targets.empty()) {
      // Raw ratios from few identities are overconfident, the more so the more directions they add up.
      const double slope =
          1 / std::sqrt(static_cast<double>(std::max<Index>(1, result.model.model().rank())));
      if (options_.calibrate) result.model = result.model.with_calibration({slope, 0});
      result.summary.warnings.push_back(
          obstacle + ", so the choices are cautious defaults and the scores are not calibrated.");
      return;
    }
    const Calibration line =
        options_.calibrate ? fit_calibration(scores.targets, scores.nontargets) : Calibration();
    result.model = result.model.with_calibration(line);
    for (auto* part : {&scores.targets, &scores.nontargets}) {
      for (double& score : *part) score = line.slope * score + line.offset;
    }
    const Evaluation held_out(std::move(scores.targets), std::move(scores.nontargets));
    const Index folds = validation(choices).folds_in_use();
    SplitScores cosines =
        cosine_scores(sample_, folds_, folds, column_scaling(sample_, Standardization::none));
    Selection& selection = result.selection;
    selection.eer = held_out.eer();
    selection.cllr = held_out.cllr();
    selection.min_cllr = held_out.min_cllr();
    selection.cosine_eer = Evaluation(std::move(cosines.targets), std::move(cosines.nontargets)).eer();
    for (Index fold = 0; fold < folds; ++fold)
      selection.held_out_identities += folds_.held_out[fold].identities;
  }

  const Dataset& data_;
  VerifierOptions options_;
  const Execution& execution_;
  TuningSample sample_;
  const Dataset sampled_;
  Folds folds_;
  std::map<StagesKey, CrossValidation> validations_;
  Index candidates_tried_ = 0;
};

}  // namespace

VerifierFit fit_verifier(const Dataset& data, const VerifierOptions& options, const Execution& execution) {
  return Tuner(data, checked_options(options), execution).fit();
}

}  // namespace lingauss
