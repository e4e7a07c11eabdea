#include "lingauss/tuning.h"

#include <cmath>

#include "identity/fit/diagnostics.h"
#include "tuning/calibration/fold_calibration.h"
#include "tuning/calibration/linkage_choice.h"
#include "tuning/folds/completion.h"
#include "tuning/search/cross_validation.h"
#include "tuning/search/kernel_search.h"
#include "verifier/chain/rank_warp.h"
#include "verifier/scoring/sessions.h"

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
    const Choices choices = choose_columns_chain();
    choose_kernel_features(choices);
    VerifierFit result = final_fit(choices);
    const std::vector<HeldOutFold> held_out = held_out_folds(choices, result);
    if (held_out.empty()) return result;
    for (const HeldOutTrials& fold : folds_.held_out) result.selection.held_out_identities += fold.identities;
    result.selection.cosine_eer = cosine_eer(sample_, folds_, execution_);
    calibrate_on_folds(held_out, options_, result, execution_);
    result.model = with_chosen_linkage(result.model, held_out, execution_);
    return result;
  }

 private:
  using StagesKey = std::tuple<Standardization, bool, bool>;
  static StagesKey key_of(const Choices& choices) {
    return {choices.standardization, choices.rank_warp, choices.length_norm};
  }

  /// Makes every choice but the kernel features.
  Choices choose_columns_chain() {
    Choices choices = cautious_choices(options_);
    if (sample_.is_whole) {
      choices = with_warp_if_better(search(choices, options_), options_);
      // Where the rows are fewer than the columns, no model tells more of the gaps than their filling did.
      if (completed_.size() > 0 && validation(choices).preprocessing().axes.size() == 0) {
        train_on(Dataset(sample_.rows, sample_.labels), {}, choices);
      }
      return choices;
    }
    // The sample settles the stages. The other choices depend on how much data there is, so they are searched
    // again with every identity in training.
    VerifierOptions open = options_;
    if (sample_.rows.cols() <= kMostDenseColumns) open.components = choices.components;
    choices = with_warp_if_better(search(choices, open), open);
    train_on(data_, sample_.filter, choices);
    open = options_;
    std::tie(open.standardization, open.rank_warp, open.length_norm) = key_of(choices);
    return search(choices, open);
  }

  Choices with_warp_if_better(const Choices& plain, VerifierOptions open) {
    // Samples of a normal column depart by under a hundredth, and those of a uniform one by 0.045.
    constexpr double kLeastDeparture = 0.02;
    if (options_.rank_warp || folds_.size() == 0) return plain;
    // As with softening, new axes of wide data are not worth finding where scaling has lost.
    if (sample_.rows.cols() > kMostDenseColumns && plain.standardization == Standardization::none)
      return plain;
    Choices warped = plain;
    open.standardization = warped.standardization = Standardization::scale;
    warped.rank_warp = true;
    const Index early = validation(plain).early_folds();
    if (!validation(plain).is_cheap() && warp(warped.standardization).departure < kLeastDeparture)
      return plain;
    const auto scores = [&](const Choices& choices, Index folds) {
      return validation(choices).trial_scores(choices, folds, execution_);
    };
    try {
      if (early < folds_.size() &&
          binned_min_cllr(scores(warped, early)) >= binned_min_cllr(scores(plain, early)))
        return plain;
      warped = search(warped, open);
      return wins_clearly(scores(warped, folds_.size()), scores(plain, folds_.size())) ? warped : plain;
    } catch (const SingularCovariance&) {
      return plain;
    }
  }

  void choose_kernel_features(const Choices& choices) {
    if (options_.kernel_features == 0) return;
    std::erase_if(validations_, [&](const auto& entry) { return entry.first != key_of(choices); });
    kernel_.emplace(validation(choices), choices, tuning_rows(), sample_.labels, folds_, options_,
                    execution_);
    if (!kernel_->choose()) kernel_.reset();
  }

  /// A fit has only one, since the scaling before it is fixed.
  const RankWarpFit& warp(Standardization standardization) {
    if (!warp_) warp_ = fit_rank_warp(sample_.rows, column_scaling(sample_, standardization), execution_);
    return *warp_;
  }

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
    std::vector<Stage> stages{column_scaling(sample_, choices.standardization)};
    if (choices.rank_warp) stages.emplace_back(warp(choices.standardization).warp);
    // Length scaling changes the rows' weights and not their span, so with and without it share their axes.
    const auto sibling =
        validations_.find({choices.standardization, choices.rank_warp, !choices.length_norm});
    Matrix axes = sibling != validations_.end()
                      ? sibling->second.preprocessing().axes
                      : fitting_axes(tuning_rows(), stages, options_.components.value_or(0), execution_);
    Preprocessing preprocessing =
        make_preprocessing(tuning_rows(), std::move(stages), choices.length_norm, std::move(axes));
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
    // The folds' calibration holds only for a model that is estimated as theirs were. Without shrinkage they
    // could hardly be fitted where they lack repeats, and the likelihood's maximum is what is wanted.
    const Index most_em_axes =
        choices.within_shrinkage > 0 ? validation(choices).least_repeats() : kAllComponents;
    Candidates candidates(std::move(moments), preprocessing, em(), execution_, most_em_axes);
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
      summary.warnings.push_back(message("The fit leaves out ", outliers_,
                                         outliers_ == 1 ? " row that lies" : " rows that lie",
                                         " far from all the others."));
    }
    if (candidates.identities_seem_alike(execution_)) summary.warnings.emplace_back(kChanceWarning);

    // Kaldi averages an enrolment first, so a model that is meant for it must too.
    const bool pools_first = options_.compatible_with == Compatibility::kaldi &&
                             (choices.length_norm || choices.rescaling != Rescaling::none);
    Selection selection{.choices = choices, .wild_rows = outliers_};
    selection.choices.components = model.directions();
    Verifier::Chain chain{preprocessing.stages, model,
                          pools_first ? Pooling::before_stages : Pooling::after_stages, choices.rescaling};
    if (kernel_) {
      chain = kernel_->extended(std::move(chain), -1, execution_);
      selection.choices.kernel_features = kernel_->choices().features;
      selection.choices.rescaling = chain.rescaling;
    }
    return {Verifier(std::move(chain)), std::move(summary), selection};
  }

  /// There are none where too few identities can be held out, and `result` is then left uncalibrated.
  std::vector<HeldOutFold> held_out_folds(const Choices& choices, VerifierFit& result) {
    std::string reason =
        "There are too few identities to hold any out (6 with two or more samples are needed)";
    CrossValidation::Extension extend;
    if (kernel_) {
      extend = [&](Verifier::Chain chain, Index fold) {
        return kernel_->extended(std::move(chain), fold, kSerial);
      };
    }
    try {
      if (folds_.size() > 0) return validation(choices).held_out_folds(choices, sample_, extend, execution_);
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
  std::optional<RankWarpFit> warp_;
  std::optional<KernelSearch> kernel_;
  Index candidates_tried_ = 0;
};

}  // namespace

VerifierFit fit_verifier(const Dataset& data, const VerifierOptions& options, const Execution& execution) {
  return Tuner(data, checked_options(options), execution).fit();
}

}  // namespace lingauss
