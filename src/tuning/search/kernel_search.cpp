#include "tuning/search/kernel_search.h"

#include <bit>
#include <utility>

#include "base/random.h"
#include "verifier/chain/independent_models.h"

namespace lingauss {
namespace {

constexpr Index kLeastFeatures = 64;
constexpr Index kMostFirstFeatures = 256;
/// A fit costs their cube. Handwritten characters still gain a little beyond.
constexpr Index kMostTunedFeatures = 768;
/// With fewer, the features fit the landmarks better than other rows.
constexpr Index kLandmarksForAFeature = 4;
constexpr Index kMostLandmarks = 4096;
/// What the first try must gain to go on. So must a lower weight, which weakens rows that lack features.
constexpr double kWorthwhileGain = 0.005;
constexpr std::array kColumnWeights{1.0, 0.3, 0.1};
constexpr Index kRowsInProduct = 256;

/// The sample's rows outside `fold`. Of more than `most`, it takes some of the identities.
std::vector<Index> training_rows(const std::vector<Index>& labels, const Folds& folds, Index fold,
                                 Index most) {
  const Index step = std::max<Index>(1, std::ssize(labels) / most);
  std::vector<Index> rows;
  for (Index taken = 0; const auto [first, count] : identity_ranges(labels)) {
    if (folds.fold_of(labels[first]) == fold) continue;
    if (taken++ % step != 0) continue;
    for (Index i = first; i < first + count; ++i) rows.push_back(i);
  }
  return rows;
}

/// How many folds the features are tuned on. The others only confirm the gain.
Index tuning_folds(const Folds& folds, Index most) {
  constexpr Index kLeastFolds = 2;
  constexpr Index kEnoughRows = 500;
  Index count = 0;
  for (Index rows = 0; count < most && (count < kLeastFolds || rows < kEnoughRows); ++count)
    rows += std::ssize(folds.held_out[count].rows);
  return count;
}

/// `transform` of the chosen rows, a few at a time.
template <class Function>
Matrix transformed_rows(const Matrix& rows, std::span<const Index> chosen, Index width,
                        const Execution& execution, const Function& transform) {
  Matrix result(chosen.size(), width);
  for_each_tile(execution, result.rows(), kRowsInProduct, [&](Index first, Index count, int) {
    result.middleRows(first, count) = transform(Matrix(rows(chosen.subspan(first, count), Eigen::all)));
  });
  return result;
}

}  // namespace

/// Features that were fitted to some identities, with their models and the features of the held-out rows.
struct KernelSearch::FeatureFit {
  KernelFeatures stage;
  Preprocessing preprocessing;
  std::unique_ptr<Candidates> candidates;
  Matrix held_out;
  std::optional<PairScorer> scorer;
};

KernelSearch::KernelSearch(CrossValidation& columns, const Choices& choices, const Matrix& rows,
                           const std::vector<Index>& labels, const Folds& folds,
                           const VerifierOptions& options, const Execution& execution)
    : columns_(columns),
      column_choices_(choices),
      rows_(rows.rows(), columns.preprocessing().width()),
      labels_(labels),
      folds_(folds),
      options_(options),
      execution_(execution),
      early_count_(tuning_folds(folds, columns.early_folds())),
      components_(folds.size() + 1),
      column_terms_(folds.size()) {
  for_each_tile(execution, rows.rows(), kRowsInProduct, [&](Index first, Index count, int) {
    rows_.middleRows(first, count) = columns.preprocessing().apply(rows.middleRows(first, count));
  });
}

KernelSearch::~KernelSearch() = default;

std::unique_ptr<KernelSearch::FeatureFit> KernelSearch::fit_features(const KernelChoices& choices, Index fold,
                                                                     const Execution& execution) {
  constexpr Index kRowsForAFeature = 32;  // A fold's fit gains little from more.
  constexpr Index kLeastRows = 4096;
  // Nothing here has seen the held-out identities. If they gave landmarks, they would get features of their
  // own.
  std::optional<PrincipalComponents>& components = fold < 0 ? components_.back() : components_[fold];
  if (!components) components.emplace(columns_.moments(fold), execution);
  const Index most_rows = fold < 0 ? rows_.rows() : std::max(kLeastRows, kRowsForAFeature * choices.features);
  const std::vector<Index> training = training_rows(labels_, folds_, fold, most_rows);
  std::vector<Index> landmarks = training;
  std::ranges::shuffle(landmarks, Random(options_.seed));
  landmarks.resize(
      std::min({std::ssize(training), kLandmarksForAFeature * choices.features, kMostLandmarks}));

  auto fit = std::make_unique<FeatureFit>();
  fit->stage = fit_kernel_features(*components, choices.metric, rows_(landmarks, Eigen::all),
                                   choices.features, execution);
  const Index width = fit->preprocessing.columns = fit->stage.weights.cols();
  const auto features_of = [&](std::span<const Index> chosen) {
    return transformed_rows(rows_, chosen, width, execution,
                            [&](const Matrix& rows) { return kernel_features(fit->stage, rows); });
  };
  std::vector<Index> labels;
  labels.reserve(training.size());
  for (const Index row : training) labels.push_back(labels_[row]);
  IdentityStatistics statistics;
  const Matrix features = features_of(training);
  Dataset(features, labels).run(statistics, execution);
  fit->candidates = std::make_unique<Candidates>(complete_moments(statistics, width, execution),
                                                 fit->preprocessing, kFoldEm, execution);
  if (fold >= 0) {
    fit->held_out = features_of(folds_.held_out[fold].rows);
    fit->scorer.emplace(fit->candidates->fit(kAllComponents, execution), fit->held_out);
  }
  return fit;
}

void KernelSearch::fit_folds(Candidate& candidate, Index folds) {
  const Index known = std::ssize(candidate.fits);
  candidate.fits.resize(folds);
  poll(execution_, {"Trying kernel features", ++tried_});
  parallel_for(execution_, folds - known, [&](Index task, int) {
    const Index fold = known + task;
    candidate.fits[fold] = fit_features(candidate.choices, fold, kSerial);
    for (const double weight : kColumnWeights) {
      if (!column_terms_[fold].contains(weight))
        column_terms_[fold][weight] = columns_.pair_terms(fold, column_choices_, Precision::float32, weight);
    }
  });
}

std::vector<PairTerms> KernelSearch::feature_terms(Candidate& candidate, const Choices& model) {
  poll(execution_, {"Trying kernel features", ++tried_});
  std::vector<PairTerms> terms(candidate.fits.size());
  parallel_for(execution_, std::ssize(terms), [&](Index fold, int) {
    terms[fold] =
        candidate.fits[fold]->scorer.value().terms(model, folds_.held_out[fold].trials, Precision::float32);
  });
  return terms;
}

std::vector<TrialScores> KernelSearch::joint_scores(std::span<const PairTerms> features, double column_weight,
                                                    Rescaling rescaling) {
  std::vector<TrialScores> scores;
  for (Index fold = 0; fold < std::ssize(features); ++fold) {
    const HeldOutTrials& held_out = folds_.held_out[fold];
    PairTerms terms = column_terms_[fold].at(column_weight);
    terms += features[fold];
    scores.push_back({terms.scores(rescaling, held_out.trials), held_out.targets});
  }
  return scores;
}

KernelSearch::Candidate KernelSearch::tuned(const KernelChoices& start) {
  Candidate candidate{start};
  fit_folds(candidate, early_count_);
  // This does not depend on the options, so that the choices which a selection shows give its model again.
  const HeldOutLoss loss = [&](const Choices& model, std::span<const Rescaling> rescalings, double /*bar*/) {
    const std::vector<PairTerms> terms = feature_terms(candidate, model);
    HeldOutLosses result{.losses = std::vector(rescalings.size(), std::numeric_limits<double>::infinity())};
    double least = result.early;
    for (const double weight : kColumnWeights) {
      std::vector<double> losses;
      for (const Rescaling rescaling : rescalings)
        losses.push_back(binned_min_cllr(joint_scores(terms, weight, rescaling)));
      if (!(std::ranges::min(losses) < least * (1 - kWorthwhileGain))) break;
      least = std::ranges::min(losses);
      result.losses = std::move(losses);
      if (least >= candidate.loss) continue;
      candidate.loss = least;
      candidate.choices.model = model;
      candidate.choices.column_weight = weight;
    }
    return result;
  };
  const VerifierOptions shrinkage_alone{kAllComponents, start.model.standardization, false};
  search_choices(start.model, shrinkage_alone, 1, false, loss);
  return candidate;
}

/// Sets `best_` from the first few folds. Returns whether it gains there.
bool KernelSearch::search(Index first_count) {
  constexpr double kGainOfGrowth = 0.01;  // Twice the features take four to eight times as long.
  double without = std::numeric_limits<double>::infinity();
  for (const Rescaling rescaling : open_rescalings({})) {
    Choices rescaled = column_choices_;
    rescaled.rescaling = rescaling;
    without = std::min(without, binned_min_cllr(columns_.trial_scores(rescaled, early_count_, execution_)));
  }
  KernelChoices start = best_.choices;
  start.features = std::min(first_count, options_.kernel_features.value_or(first_count));
  best_ = tuned(start);
  if (start.features <= kLeastFeatures || best_.loss < without) {
    start.metric = KernelMetric::all_components;
    if (Candidate other = tuned(start); other.loss < best_.loss) best_ = std::move(other);
  }
  start = best_.choices;
  if (options_.kernel_features) {
    if (std::exchange(start.features, *options_.kernel_features) != start.features) best_ = tuned(start);
    return true;
  }
  if (!(best_.loss < without * (1 - kWorthwhileGain))) return false;
  while (start.features < kMostTunedFeatures) {
    start.features = std::min(2 * start.features, kMostTunedFeatures);
    if (kLandmarksForAFeature * start.features > rows_.rows()) break;
    Candidate larger = tuned(start);
    if (!(larger.loss < best_.loss * (1 - kGainOfGrowth))) break;
    best_ = std::move(larger);
  }
  return true;
}

/// Chooses the rescaling on all the folds. Returns whether `best_` wins clearly there.
bool KernelSearch::confirm() {
  fit_folds(best_, folds_.size());
  KernelChoices& choices = best_.choices;
  const std::vector<PairTerms> terms = feature_terms(best_, choices.model);
  const auto scores_with = [&](Rescaling rescaling) {
    return joint_scores(terms, choices.column_weight, rescaling);
  };
  choices.model.rescaling = std::ranges::min(open_rescalings(options_), {}, [&](Rescaling rescaling) {
    return binned_min_cllr(scores_with(rescaling));
  });
  return wins_clearly(scores_with(choices.model.rescaling),
                      columns_.trial_scores(column_choices_, folds_.size(), execution_));
}

bool KernelSearch::choose() {
  // The features' variances span many powers of ten, so their model always needs some shrinkage.
  constexpr double kFirstWithinShrinkage = 0.1;
  const bool is_asked_for = options_.kernel_features.has_value();
  best_.choices = {
      .features = options_.kernel_features.value_or(0),
      .model = {.components = kAllComponents,
                .within_shrinkage = std::max(kFirstWithinShrinkage, column_choices_.within_shrinkage),
                .between_shrinkage = column_choices_.between_shrinkage,
                .between_target = column_choices_.between_target,
                .rescaling = column_choices_.rescaling}};
  if (folds_.size() == 0) return is_asked_for;
  const KernelChoices cautious = best_.choices;
  // The first try costs a small part of what the columns' search did.
  constexpr Index kColumnsForAFeature = 3;
  const Index first_count =
      std::clamp(rows_.cols() / kColumnsForAFeature, kLeastFeatures, kMostFirstFeatures);
  try {
    return search(static_cast<Index>(std::bit_floor(static_cast<std::size_t>(first_count)))) &&
           (confirm() || is_asked_for);
  } catch (const SingularCovariance&) {
    best_ = {cautious};
    return is_asked_for;
  }
}

Verifier::Chain KernelSearch::extended(Verifier::Chain chain, Index fold, const Execution& execution) {
  const bool is_known = fold >= 0 && fold < std::ssize(best_.fits);
  const std::unique_ptr<FeatureFit> fit =
      is_known ? std::move(best_.fits[fold]) : fit_features(best_.choices, fold, execution);
  const JointBayesian model = fit->candidates->model(best_.choices.model, execution);
  const auto some_rows = Eigen::seq(0, rows_.rows() - 1, tile_count(rows_.rows(), kRowsInProduct));
  fit->stage.largest_error = harmless_error(fit->stage, model, rows_(some_rows, Eigen::all));
  chain.model = join_independent(chain.model, best_.choices.column_weight, model);
  chain.rescaling = best_.choices.model.rescaling;
  // The features were fitted within the preprocessing's axes, and the stage takes the columns themselves.
  KernelFeatures& stage = fit->stage;
  if (const Matrix& axes = columns_.preprocessing().axes; axes.size() > 0) {
    stage.centre = multiply_vector(axes, stage.centre);
    stage.axes = multiply(axes, stage.axes, execution);
  }
  chain.stages.emplace_back(std::move(stage));
  return chain;
}

}  // namespace lingauss
