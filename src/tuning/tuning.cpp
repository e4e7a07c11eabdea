#include "lingauss/tuning.h"

#include <cmath>

#include "base/kept_threads.h"
#include "identity/fit/diagnostics.h"
#include "tuning/calibration/fold_calibration.h"
#include "tuning/calibration/linkage_choice.h"
#include "tuning/search/search.h"
#include "tuning/search/wrong_labels.h"
#include "verifier/chain/log_warp.h"

namespace lingauss {
namespace {

template <class T>
void require_choice(std::optional<T>& option, T value, bool is_allowed, const std::string& name) {
  if (option && !is_allowed)
    fail(mention::option(name), " cannot have that value in the format that ",
         mention::option("compatible_with"), " names");
  if (!option) option = value;
}

/// The options with what they rule out made fixed. Throws where they clash or are out of range.
VerifierOptions checked_options(VerifierOptions options) {
  for (const auto& weight : {options.within_shrinkage, options.between_shrinkage}) {
    if (weight && !(*weight >= 0 && *weight <= 1))
      fail("a shrinkage is ", *weight, "; it must be from 0 to 1");
  }
  if (options.components.value_or(1) < 1) fail("at least 1 component must be kept");
  if (!(options.tolerance >= 0) || options.max_iterations < 1) {
    fail("the tolerance cannot be negative, and at least 1 iteration must be allowed");
  }
  const Index features = options.kernel_features.value_or(0);
  if (features < 0 || features > kMostKernelFeatures)
    fail("there cannot be ", features, " kernel features; the most is ", kMostKernelFeatures);
  // Ranks undo any other scaling.
  if (options.warp == ColumnWarp::rank && !options.standardization)
    options.standardization = Standardization::scale;
  if (options.compatible_with == Compatibility::none) return options;
  require_choice(options.warp, ColumnWarp::none, options.warp == ColumnWarp::none, "warp");
  require_choice(options.kernel_features, Index{0}, features == 0, "kernel_features");
  const bool is_kaldi = options.compatible_with == Compatibility::kaldi;
  // Kaldi's rescaling counts every direction, so it cannot follow a reduction.
  const bool kaldis_own = is_kaldi && options.rescaling == Rescaling::kaldi && !options.components;
  if (kaldis_own) options.components = kAllComponents;
  require_choice(options.rescaling, Rescaling::none, options.rescaling == Rescaling::none || kaldis_own,
                 "rescale");
  if (is_kaldi) {
    if (options.standardization == Standardization::soften)
      fail("Kaldi's format cannot hold ", mention::option("standardize", "soft"));
  } else {
    require_choice(options.standardization, Standardization::none,
                   options.standardization == Standardization::none, "standardize");
    require_choice(options.length_norm, true, options.length_norm == true, "length_norm");
  }
  return options;
}

/// Returns `sessions`, if they are none or one for each of the data's rows.
std::span<const Index> checked_sessions(std::span<const Index> sessions, const Dataset& data,
                                        const TuningSample& sample) {
  if (sessions.empty()) return sessions;
  if (const Block* all = data.in_memory(); all && all->rows.rows() != std::ssize(sessions))
    fail("there are ", all->rows.rows(), " rows but ", sessions.size(), " sessions");
  if (std::ranges::any_of(sample.row_numbers, [&](Index row) { return row >= std::ssize(sessions); }))
    fail("there are more rows than the ", sessions.size(), " sessions");
  return sessions;
}

/// It is saved with the model, so it names no row.
Message suspects_warning(Index count, const TuningSample& sample) {
  return message("The fit leaves out ", count,
                 count == 1 ? " row whose label seems wrong, and lists it as a suspect"
                            : " rows whose labels seem wrong, and lists them as suspects",
                 sample.is_whole
                     ? ""
                     : text(". It checked only the ", sample.rows.rows() + count, " rows that it tunes on"),
                 ". With ", mention::option("trust_input"), " it believes every label.");
}

class Tuner {
 public:
  /// The arguments must outlive this.
  Tuner(const Dataset& data, const TuningSample& sample, const VerifierOptions& options,
        const Execution& execution)
      : data_(data),
        options_(options),
        execution_(execution),
        sample_(sample),
        folds_(deal_folds(sample_, options.seed, checked_sessions(options.sessions, data, sample_))),
        coverage_(sample_.coverage),
        outliers_(sample_.outliers),
        validation_(sample_, folds_, options_, execution) {}

  [[nodiscard]] std::vector<SuspectRow> suspects() const {
    if (options_.trust_input || folds_.size() == 0) return {};
    return find_wrong_labels(sample_, validation_.rows(), execution_);
  }

  VerifierFit fit() {
    const Candidate choices = with_safe_rescaling(
        validation_, search_kernel_features(validation_, choose_for_columns(), options_), options_);
    VerifierFit result = final_fit(choices);
    const std::vector<HeldOutFold> held_out = held_out_folds(choices, result);
    if (held_out.empty()) return result;
    calibrate_on_folds(held_out, sample_, cosine_eer(sample_, folds_, execution_), options_, result,
                       execution_);
    result.model = with_chosen_linkage(result.model, held_out, execution_);
    return result;
  }

 private:
  Candidate choose_for_columns() {
    Candidate choices = first_candidate(validation_, options_);
    if (sample_.is_whole) {
      choices = search_columns(validation_, choices, options_);
      // Where the rows are fewer than the columns, no model tells more of the gaps than their filling did.
      if (validation_.has_drawn_gaps() && validation_.columns(choices).preprocessing().axes.size() == 0)
        coverage_ = validation_.train_on(Dataset(sample_.rows, sample_.labels), {}, choices).coverage();
      return choices;
    }
    // The sample settles the stages. The other choices depend on how much data there is, so they are searched
    // again with every identity in training.
    VerifierOptions open = options_;
    if (sample_.rows.cols() <= kMostDenseColumns) open.components = choices.components;
    choices = search_columns(validation_, choices, open);
    const FoldPass pass = validation_.train_on(data_, sample_.filter, choices);
    outliers_ = pass.outliers();
    if (validation_.columns(choices).preprocessing().axes.size() == 0) coverage_ = pass.coverage();
    open = options_;
    open.standardization = choices.standardization;
    open.warp = choices.warp;
    open.length_norm = choices.length_norm;
    return search_columns(validation_, choices, open);
  }

  VerifierFit final_fit(const Candidate& choices) {
    const ColumnFits& columns = validation_.columns(choices);
    Moments moments = columns.moments();
    FitSummary summary{.rows = std::llround(moments.between.samples()),
                       .identities = std::llround(moments.between.identities()),
                       .warnings = sample_.warnings};
    if (summary.identities < 2) fail("all identities but one lie so far out that they cannot be used");
    // The folds' calibration holds only for a model that is estimated as theirs were. Without shrinkage they
    // could hardly be fitted where they lack repeats, and the likelihood's maximum is what is wanted.
    const Index most_em_axes = choices.within_shrinkage > 0 ? columns.least_repeats() : kAllComponents;
    Candidates candidates(std::move(moments), columns.preprocessing(), execution_, most_em_axes);
    const UnshrunkFit unshrunk = candidates.fit(choices.components, final_em(options_), execution_);
    const JointBayesian model = candidates.model(unshrunk, choices, Purpose::keeping, execution_);
    const Estimate& estimate = unshrunk.estimate;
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

    Verifier::Chain chain = validation_.chain(choices, model, -1, execution_);
    // Kaldi averages an enrolment first, so a model that is meant for it must too.
    if (options_.compatible_with == Compatibility::kaldi &&
        (choices.length_norm || choices.rescaling != Rescaling::none))
      chain.pooling = Pooling::before_stages;
    Selection selection{.choices = static_cast<const Choices&>(choices), .outliers = outliers_};
    selection.choices.components = model.directions();
    return {Verifier(std::move(chain)), std::move(summary), selection};
  }

  /// There are none where too few identities can be held out, and `result` is then left uncalibrated.
  std::vector<HeldOutFold> held_out_folds(const Candidate& choices, VerifierFit& result) {
    std::string reason =
        "There are too few identities to hold any out (6 with two or more samples are needed)";
    try {
      if (folds_.size() > 0) return validation_.held_out_folds(choices);
    } catch (const SingularCovariance& error) {
      reason = text("With some identities held out, the others cannot be fitted (", error.what(), ")");
    }
    leave_uncalibrated(reason, sample_, options_, result);
    return {};
  }

  const Dataset& data_;
  const VerifierOptions& options_;
  const Execution& execution_;
  const TuningSample& sample_;
  Folds folds_;
  /// Of the rows that train the final model.
  ColumnCoverage coverage_;
  Index outliers_;
  CrossValidation validation_;
};

}  // namespace

VerifierFit fit_verifier(const Dataset& data, const VerifierOptions& options, const Execution& execution) {
  const KeptThreads threads;
  const VerifierOptions checked = checked_options(options);
  TuningSample sample = draw_sample(data, checked.seed, checked.trust_input, execution);
  if (checked.warp == ColumnWarp::log && is_idle(sample.logs))
    fail(mention::option("warp", "log"),
         " needs a column in which nine values in ten are positive, and there is none");
  std::optional<Tuner> tuner(std::in_place, data, sample, checked, execution);
  std::vector<SuspectRow> suspects = tuner->suspects();
  if (suspects.empty()) return tuner->fit();

  tuner.reset();
  std::vector<Index> numbers(suspects.size());
  std::ranges::transform(suspects, numbers.begin(), &SuspectRow::row);
  leave_out_suspects(sample, std::move(numbers), execution);
  sample.warnings.push_back(suspects_warning(std::ssize(suspects), sample));
  VerifierFit result = Tuner(data, sample, checked, execution).fit();
  result.selection.suspect_count = std::ssize(suspects);
  result.selection.suspects = std::move(suspects);
  return result;
}

}  // namespace lingauss
