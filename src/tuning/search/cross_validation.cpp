#include "tuning/search/cross_validation.h"

#include "identity/scoring/evidence.h"
#include "tuning/folds/completion.h"
#include "tuning/folds/settings.h"
#include "verifier/chain/rank_warp.h"
#include "verifier/chain/stages.h"
#include "verifier/scoring/projection.h"

namespace lingauss {
namespace {

/// A trial with gaps costs their square, so only some are scored.
HeldOutTrials affordable_trials(const HeldOutTrials& all, const Matrix& rows) {
  constexpr double kMostWork = 1e8;      // Multiply-adds, for the targets of a fold.
  constexpr double kLeastTargets = 300;  // They still fix a line.
  const double gaps =
      2.0 * static_cast<double>(rows.array().isNaN().count()) / static_cast<double>(rows.rows());
  if (gaps == 0) return all;
  const double targets =
      std::max(kLeastTargets, kMostWork / (gaps * gaps * static_cast<double>(rows.cols())));
  const double step = std::max(1.0, static_cast<double>(all.targets) / targets);
  HeldOutTrials some;
  for (Index taken = 0, t = 0; t < std::ssize(all.trials);
       t = static_cast<Index>(step * static_cast<double>(++taken))) {
    some.trials.push_back(all.trials[t]);
    some.targets += t < all.targets ? 1 : 0;
  }
  return some;
}

/// Of the fold's trials, with its transformed rows taken for complete ones.
Vector complete_scores(const HeldOutFold& fold) {
  const SetSums sets = sets_of_transformed(fold.verifier, fold.transformed, Precision::float64);
  Evidence<double> evidence(fold.verifier.model());
  Vector scores(fold.trials.size());
  for (Index t = 0; const auto [a, b] : fold.trials) scores[t++] = evidence.ratio(sets, a, sets, b).value;
  return scores;
}

}  // namespace

CrossValidation::CrossValidation(const TuningSample& sample, const Folds& folds,
                                 const VerifierOptions& options, const Execution& execution)
    : sample_(sample), folds_(folds), options_(options), execution_(execution) {
  const Matrix& rows = sample.rows;
  if (rows.cols() <= kMostDenseColumns && any_not_finite(rows.data(), rows.size()))
    completed_ = completed_rows(sample, options.seed, execution);
}

ColumnFits& CrossValidation::columns(const Choices& choices) {
  if (const auto known = columns_.find(key_of(choices)); known != columns_.end()) return known->second;
  std::vector<Stage> stages =
      column_stages(sample_, choices.warp == ColumnWarp::log ? sample_.logs : LogWarp(),
                    choices.standardization, execution_);
  // Length scaling changes the rows' weights and not their span, so with and without it share all the rest.
  const auto sibling = columns_.find({choices.standardization, choices.warp, !choices.length_norm});
  const Preprocessing* shared = sibling != columns_.end() ? &sibling->second.preprocessing() : nullptr;
  if (choices.warp == ColumnWarp::rank)
    stages.push_back(shared ? shared->stages[1]
                            : fit_rank_warp(sample_.rows, std::get<ColumnScaling>(stages[0]), execution_));
  Matrix axes =
      shared ? shared->axes : fitting_axes(rows(), stages, options_.components.value_or(0), execution_);
  Preprocessing preprocessing =
      make_preprocessing(rows(), std::move(stages), choices.length_norm, std::move(axes));
  FoldPass pass({}, preprocessing, folds_);
  Dataset(rows(), sample_.labels).run(pass, execution_);
  return add_columns(choices, std::move(preprocessing), pass);
}

ColumnFits& CrossValidation::add_columns(const Choices& choices, Preprocessing preprocessing,
                                         const FoldPass& pass) {
  std::vector<Moments> parts = pass.moments(final_em(options_), execution_);
  return columns_.try_emplace(key_of(choices), std::move(preprocessing), std::move(parts), folds_, rows())
      .first->second;
}

FoldPass CrossValidation::train_on(const Dataset& data, const RowFilter& filter, const Choices& choices) {
  Preprocessing preprocessing = columns(choices).preprocessing();
  columns_.clear();
  FoldPass pass(filter, preprocessing, folds_);
  data.run(pass, execution_);
  add_columns(choices, std::move(preprocessing), pass);
  return pass;
}

KernelFits& CrossValidation::kernel(const Choices& choices) {
  if (kernel_) return *kernel_;
  std::erase_if(columns_, [&](const auto& entry) { return entry.first != key_of(choices); });
  return kernel_.emplace(columns(choices), rows(), sample_.labels, folds_, options_.seed, execution_);
}

Index CrossValidation::identities() const { return std::ssize(folds_.labels); }

Index CrossValidation::affordable_folds(const Candidate& candidate) const {
  if (folds() == 0) return 0;
  const Index width = std::max(sample_.rows.cols(), candidate.kernel_features);
  return std::min(folds(), kSearch.affordable_folds(std::ssize(folds_.held_out[0].rows), width));
}

void CrossValidation::score_folds(const Candidate& candidate, std::span<const Rescaling> rescalings,
                                  Index end, FoldScores& scores) {
  poll(execution_, {"Trying candidates", ++tried_});
  KernelFits* features = candidate.kernel_features > 0 ? &kernel(candidate) : nullptr;
  ColumnFits& own = columns(candidate);
  const Index first = std::ssize(scores[0]);
  FoldScores longer = scores;
  for (auto& by_fold : longer) by_fold.resize(std::max(first, end));
  parallel_for(execution_, std::ssize(longer[0]) - first, [&](Index task, int) {
    const Index fold = first + task;
    const HeldOutTrials& held_out = folds_.held_out[fold];
    const PairTerms terms =
        features ? features->pair_terms(fold, candidate) : own.pair_terms(fold, candidate);
    for (std::size_t r = 0; r < rescalings.size(); ++r)
      longer[r][fold] = {terms.scores(rescalings[r], held_out.trials), held_out.targets};
  });
  scores = std::move(longer);
}

Verifier::Chain CrossValidation::chain(const Candidate& candidate, JointBayesian model, Index fold,
                                       const Execution& execution) {
  Verifier::Chain chain{.stages = columns(candidate).preprocessing().stages,
                        .model = std::move(model),
                        .rescaling = candidate.rescaling};
  if (candidate.kernel_features > 0) kernel(candidate).extend(chain, candidate, fold, execution);
  // The sample's rows are all measurements.
  chain.model = chain.model.with_record({.zeros = ZeroRows::ordinary, .far_deviations = INFINITY});
  return chain;
}

HeldOutFold CrossValidation::held_out_fold(Index fold, const Candidate& candidate) {
  const HeldOutTrials& held_out = folds_.held_out[fold];
  ColumnFits& own = columns(candidate);
  HeldOutFold result{.verifier = Verifier(chain(candidate, own.model(fold, candidate), fold, kSerial)),
                     .rows = sample_.rows(held_out.rows, Eigen::all),
                     .trials = held_out.trials,
                     .targets = held_out.targets};
  for (const Index row : held_out.rows) {
    result.labels.push_back(sample_.labels[row]);
    result.row_numbers.push_back(sample_.row_numbers[row]);
  }
  try {
    result.transformed = result.verifier.transform(result.rows, kSerial);
    const bool has_gaps = any_not_finite(result.rows.data(), result.rows.size());
    if (has_gaps && (candidate.kernel_features > 0 || own.preprocessing().keeps_every_direction())) {
      HeldOutTrials some = affordable_trials(held_out, result.rows);
      const Sets sets(result.verifier, result.rows, {}, kSerial);
      result.scores = score_trials(sets, sets, some.trials, kSerial);
      result.trials = std::move(some.trials);
      result.targets = some.targets;
    } else {
      result.scores = complete_scores(result);
    }
  } catch (const InvalidRow& error) {
    throw SingularCovariance(message("a held-out row ", error.problem()));
  }
  if (!result.scores.allFinite()) throw SingularCovariance("a held-out score overflows");
  return result;
}

std::vector<HeldOutFold> CrossValidation::held_out_folds(const Candidate& candidate) {
  std::vector<std::optional<HeldOutFold>> made(folds());
  parallel_for(execution_, folds(), [&](Index fold, int) { made[fold] = held_out_fold(fold, candidate); });
  std::vector<HeldOutFold> result;
  result.reserve(made.size());
  for (auto& fold : made) {
    if (fold) result.push_back(std::move(*fold));
  }
  return result;
}

double cosine_eer(const TuningSample& sample, const Folds& folds, const Execution& execution) {
  const ColumnScaling of_all = column_scaling(sample, Standardization::none);
  // A centre that held-out rows had a part in would push their identities apart: by a fifth of the EER,
  // with 40.
  Matrix sums = Matrix::Zero(folds.size(), sample.rows.cols());
  Matrix counts = sums;
  for (const auto [first, count] : identity_ranges(sample.labels)) {
    const std::optional<Index> fold = folds.fold_of(sample.labels[first]);
    for (Index i = first; fold && i < first + count; ++i) {
      const auto row = sample.rows.row(i).array();
      sums.row(*fold).array() += row.isNaN().select(0.0, row - of_all.centre.transpose().array());
      counts.row(*fold).array() += (!row.isNaN()).cast<double>();
    }
  }
  std::vector<Vector> by_fold(folds.size());
  parallel_for(execution, folds.size(), [&](Index fold, int) {
    const HeldOutTrials& held_out = folds.held_out[fold];
    ColumnScaling scaling = of_all;
    scaling.centre -= sums.row(fold).transpose().cwiseQuotient(
        (sample.columns.counts - counts.row(fold).transpose()).cwiseMax(1.0));
    const std::vector<Stage> stages{std::move(scaling), LengthScaling()};
    Matrix directions = staged_rows(stages, Matrix(sample.rows(held_out.rows, Eigen::all)), 0);
    fill_gaps_with_zero(directions);
    by_fold[fold] = trial_products(directions, directions, held_out.trials);
  });
  SplitScores split;
  for (Index fold = 0; fold < folds.size(); ++fold) {
    const Vector& scores = by_fold[fold];
    const auto middle = scores.begin() + folds.held_out[fold].targets;
    split.targets.insert(split.targets.end(), scores.begin(), middle);
    split.nontargets.insert(split.nontargets.end(), middle, scores.end());
  }
  return Evaluation(std::move(split.targets), std::move(split.nontargets)).eer();
}

}  // namespace lingauss
