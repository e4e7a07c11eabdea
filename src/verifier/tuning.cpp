#include "lingauss/tuning.h"

#include <cmath>

#include "identity/diagnostics.h"
#include "verifier/completion.h"
#include "verifier/cross_validation.h"
#include "verifier/fold_calibration.h"
#include "verifier/sessions.h"

namespace lingauss {
namespace {

class Tuner {
 public:
  Tuner(const Dataset& data, const VerifierOptions& options, const Execution& execution)
      : data_(data),
        options_(options),
        execution_(execution),
        sample_(draw_sample(data, options.seed, execution)),
        folds_(deal_folds(sample_, options.seed, checked_sessions(options.sessions, data, sample_))),
        coverage_(sample_.coverage),
        outliers_(sample_.columns.outliers) {
    const Matrix& rows = sample_.rows;
    if (rows.cols() <= kMostDenseColumns && any_not_finite(rows.data(), rows.size())) {
      completed_ = completed_rows(sample_, options.seed, execution);
    }
  }

  VerifierFit fit() {
    Choices choices = cautious_choices(options_);
    if (sample_.is_whole) {
      choices = search(choices, options_);
      // Where the rows are fewer than the columns, no model tells more of the gaps than their filling did.
      if (completed_.size() > 0 && validation(choices).preprocessing().axes.size() == 0) {
        train_on(Dataset(sample_.rows, sample_.labels), {}, choices);
      }
    } else {
      // The sample settles the stages. The other choices depend on how much data there is, so they are
      // searched again with every identity in training.
      VerifierOptions open = options_;
      if (sample_.rows.cols() <= kMostDenseColumns) open.components = choices.components;
      choices = search(choices, open);
      train_on(data_, sample_.filter, choices);
      open = options_;
      std::tie(open.standardization, open.length_norm) = key_of(choices);
      choices = search(choices, open);
    }
    VerifierFit result = final_fit(choices);
    const std::vector<HeldOutFold> held_out = held_out_folds(choices, result);
    if (held_out.empty()) return result;
    for (const HeldOutTrials& fold : folds_.held_out) result.selection.held_out_identities += fold.identities;
    result.selection.cosine_eer = cosine_eer(sample_, folds_, execution_);
    calibrate_on_folds(held_out, options_, result, execution_);
    return result;
  }

 private:
  using StagesKey = std::pair<Standardization, bool>;
  static StagesKey key_of(const Choices& choices) { return {choices.standardization, choices.length_norm}; }

  [[nodiscard]] JointBayesianOptions em() const {
    return {.tolerance = options_.tolerance, .max_iterations = options_.max_iterations};
  }

  /// What candidates are compared on.
  [[nodiscard]] const Matrix& tuning_rows() const {
    return completed_.size() > 0 ? completed_ : sample_.rows;
  }

  CrossValidation& validation(const Choices& choices) {
    if (const auto known = validations_.find(key_of(choices)); known != validations_.end())
      return known->second;
    const ColumnScaling scaling = column_scaling(sample_, choices.standardization);
    // Length scaling changes the rows' weights and not their span, so with and without it share their axes.
    const auto sibling = validations_.find({choices.standardization, !choices.length_norm});
    Matrix axes = sibling != validations_.end()
                      ? sibling->second.preprocessing().axes
                      : fitting_axes(tuning_rows(), scaling, options_.components.value_or(0), execution_);
    Preprocessing preprocessing =
        make_preprocessing(tuning_rows(), scaling, choices.length_norm, std::move(axes));
    FoldPass pass({}, preprocessing, folds_);
    Dataset(tuning_rows(), sample_.labels).run(pass, execution_);
    return validations_
        .try_emplace(key_of(choices), std::move(preprocessing), pass.moments(em(), execution_), folds_,
                     tuning_rows())
        .first->second;
  }

  /// Settles on the stages of `choices`, and takes the folds' training statistics from these rows.
  void train_on(const Dataset& data, const RowFilter& filter, const Choices& choices) {
    Preprocessing preprocessing = validation(choices).preprocessing();
    validations_.clear();
    FoldPass pass(filter, preprocessing, folds_);
    data.run(pass, execution_);
    if (!sample_.is_whole) outliers_ = pass.outliers();
    if (preprocessing.axes.size() == 0) coverage_ = pass.coverage();
    validations_.try_emplace(key_of(choices), std::move(preprocessing), pass.moments(em(), execution_),
                             folds_, tuning_rows());
  }

  /// The loss is minCllr: it looks at every operating point, and a few wrong labels cannot dominate it.
  Choices search(const Choices& start, const VerifierOptions& options) {
    if (folds_.size() == 0) return start;
    const HeldOutLoss loss = [&](const Choices& choices, std::span<const Rescaling> rescalings, double bar) {
      poll(execution_, {"Trying candidates", ++candidates_tried_});
      try {
        return validation(choices).losses(choices, rescalings, bar, execution_);
      } catch (const SingularCovariance&) {
        return HeldOutLosses();
      }
    };
    const Preprocessing& preprocessing = validation(start).preprocessing();
    return search_choices(start, options, preprocessing.width(), !preprocessing.keeps_every_direction(),
                          loss);
  }

  VerifierFit final_fit(const Choices& choices) {
    const Preprocessing& preprocessing = validation(choices).preprocessing();
    Moments moments = validation(choices).moments();
    FitSummary summary{.rows = std::llround(moments.between.samples()),
                       .identities = std::llround(moments.between.identities()),
                       .warnings = sample_.warnings};
    if (summary.identities < 2) fail("all identities but one lie so far out that they cannot be used");
    Candidates candidates(std::move(moments), preprocessing, em(), execution_);
    const JointBayesian model = candidates.model(choices, execution_);
    const Estimate& estimate = candidates.fit(choices.components, execution_).estimate;
    summary.iterations = estimate.iterations;
    summary.converged = estimate.converged;
    summary.log_likelihood_history = estimate.history;
    if (!estimate.history.empty()) summary.log_likelihood = estimate.history.back();

    warn_of_coverage(coverage_, data_, summary.warnings);
    warn_of_rounding(model, data_, summary.warnings);
    if (estimate.step_failed) summary.warnings.emplace_back(kFailedStepWarning);
    if (outliers_ > 0) {
      summary.warnings.push_back(text("The fit leaves out ", outliers_,
                                      outliers_ == 1 ? " row that lies" : " rows that lie",
                                      " far from all the others."));
    }
    if (candidates.identities_seem_alike(execution_)) summary.warnings.emplace_back(kChanceWarning);

    // Kaldi averages an enrolment first, so a model that is meant for it must too.
    const bool pools_first = options_.compatible_with == Compatibility::kaldi &&
                             (choices.length_norm || choices.rescaling != Rescaling::none);
    Selection selection{.choices = choices, .wild_rows = outliers_};
    selection.choices.components = model.directions();
    return {Verifier({preprocessing.stages, model,
                      pools_first ? Pooling::before_stages : Pooling::after_stages, choices.rescaling}),
            std::move(summary), selection};
  }

  /// There are none where too few identities can be held out, and `result` is then left uncalibrated.
  std::vector<HeldOutFold> held_out_folds(const Choices& choices, VerifierFit& result) {
    std::string reason =
        "There are too few identities to hold any out (6 with two or more samples are needed)";
    try {
      if (folds_.size() > 0) return validation(choices).held_out_folds(choices, sample_, execution_);
    } catch (const SingularCovariance& error) {
      reason = text("With some identities held out, the others cannot be fitted (", error.what(), ")");
    }
    leave_uncalibrated(reason, options_, result);
    return {};
  }

  const Dataset& data_;
  VerifierOptions options_;
  const Execution& execution_;
  TuningSample sample_;
  Folds folds_;
  /// The sample's rows without gaps. Empty where it has none, or is so wide that its axes fill them.
  Matrix completed_;
  /// Of the rows that train the final model.
  ColumnCoverage coverage_;
  Index outliers_;
  std::map<StagesKey, CrossValidation> validations_;
  Index candidates_tried_ = 0;
};

}  // namespace

VerifierFit fit_verifier(const Dataset& data, const VerifierOptions& options, const Execution& execution) {
  return Tuner(data, checked_options(options), execution).fit();
}

}  // namespace lingauss
