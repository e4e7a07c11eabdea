#include "tuning/search/kernel_fits.h"

#include "identity/sets/gap_patterns.h"
#include "tuning/folds/settings.h"
#include "verifier/chain/independent_models.h"

namespace lingauss {
namespace {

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

Choices feature_model(const Candidate& candidate) {
  return {.components = kAllComponents,
          .within_shrinkage = candidate.feature_within_shrinkage,
          .between_shrinkage = candidate.feature_between_shrinkage,
          .between_target = candidate.feature_between_target};
}

}  // namespace

KernelFits::KernelFits(ColumnFits& columns, const Matrix& rows, const std::vector<Index>& labels,
                       const Folds& folds, std::uint64_t seed, const Execution& execution)
    : columns_(columns),
      rows_(rows.rows(), columns.preprocessing().width()),
      labels_(labels),
      folds_(folds),
      seed_(seed),
      fits_(folds.size() + 1) {
  for_each_tile(execution, rows.rows(), kRowsInProduct, [&](Index first, Index count, int) {
    rows_.middleRows(first, count) = columns.preprocessing().apply(rows.middleRows(first, count));
  });
}

KernelFits::FeatureFit& KernelFits::features(const Candidate& candidate, Index fold,
                                             const Execution& execution) {
  constexpr Index kRowsForAFeature = 32;  // A fold's fit gains little from more.
  constexpr Index kLeastRows = 4096;
  const Index count = candidate.kernel_features;
  FoldFit& own = fold < 0 ? fits_.back() : fits_[fold];
  std::unique_ptr<FeatureFit>& known = own.features[{candidate.metric, count}];
  if (known) return *known;

  if (!own.components && fold >= 0) {
    Candidates& of_columns = columns_.candidates(fold);
    own.components.emplace(of_columns.moments(), of_columns.spectrum(execution), execution);
  } else if (!own.components) {
    const Moments all = columns_.moments();
    own.components.emplace(all, principal_axes(all, execution), execution);
  }
  const Index most_rows = fold < 0 ? rows_.rows() : std::max(kLeastRows, kRowsForAFeature * count);
  const std::vector<Index> training = training_rows(labels_, folds_, fold, most_rows);
  auto fit = std::make_unique<FeatureFit>();
  fit->stage = fit_kernel_features(*own.components, candidate.metric, std::min(count, std::ssize(training)),
                                   seed_, execution);

  fit->preprocessing.columns = fit->stage.weights.cols();
  const Index width = fit->stage.landmarks.rows();
  const auto values_of = [&](std::span<const Index> chosen) {
    Matrix result(chosen.size(), width);
    for_each_tile(execution, result.rows(), kRowsInProduct, [&](Index first, Index size, int) {
      result.middleRows(first, size) =
          kernel_values(fit->stage, gather_rows(rows_, chosen.subspan(first, size)));
    });
    return result;
  };
  std::vector<Index> labels;
  labels.reserve(training.size());
  for (const Index row : training) labels.push_back(labels_[row]);
  IdentityStatistics statistics;
  const Matrix values = values_of(training);
  Dataset(values, labels).run(statistics, execution);
  // The weights are linear, and cost less on the moments than on the rows.
  Moments moments =
      in_coordinates(complete_moments(statistics, width, execution),
                     {.origin = Vector::Zero(width), .projection = fit->stage.weights}, execution);
  fit->candidates = std::make_unique<Candidates>(std::move(moments), fit->preprocessing, execution);
  // EM's steps would treble the cost of a model that is shrunk anyway.
  fit->unshrunk = fit->candidates->fit(kAllComponents, kMomentEstimates, execution);
  if (fold >= 0) {
    fit->scorer = std::make_unique<PairScorer>(
        fit->unshrunk, multiply(values_of(folds_.held_out[fold].rows), fit->stage.weights, execution));
  }
  known = std::move(fit);
  return *known;
}

PairTerms KernelFits::pair_terms(Index fold, const Candidate& candidate) {
  FeatureFit& fit = features(candidate, fold, kSerial);
  const Choices model = feature_model(candidate);
  if (!fit.terms.contains(model)) fit.terms[model] = fit.scorer->terms(model, folds_.held_out[fold].trials);
  const double weight = candidate.column_weight;
  std::map<double, PairTerms>& of_columns = fits_[fold].column_terms;
  if (!of_columns.contains(weight)) of_columns[weight] = columns_.pair_terms(fold, candidate, weight);
  PairTerms terms = of_columns[weight];
  terms += fit.terms[model];
  return terms;
}

void KernelFits::extend(Verifier::Chain& chain, const Candidate& candidate, Index fold,
                        const Execution& execution) {
  FeatureFit& fit = features(candidate, fold, execution);
  const JointBayesian model = fit.candidates->model(
      fit.unshrunk, feature_model(candidate), fold < 0 ? Purpose::keeping : Purpose::scoring, execution);
  KernelFeatures stage = std::move(fit.stage);
  (fold < 0 ? fits_.back() : fits_[fold]).features.clear();  // The search is over.
  const auto some_rows = Eigen::seq(0, rows_.rows() - 1, tile_count(rows_.rows(), kRowsInProduct));
  stage.largest_error = harmless_error(stage, model, rows_(some_rows, Eigen::all));
  chain.model = join_independent(chain.model, candidate.column_weight, model);
  // The features were fitted within the preprocessing's axes, and the stage takes the columns themselves.
  if (const Matrix& axes = columns_.preprocessing().axes; axes.size() > 0) {
    stage.centre = multiply_vector(axes, stage.centre);
    stage.axes = multiply(axes, stage.axes, execution);
  }
  chain.stages.emplace_back(std::move(stage));
}

}  // namespace lingauss
