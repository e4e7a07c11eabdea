#include "tuning/search/cross_validation.h"

#include <cmath>

#include "tuning/search/binned_cllr.h"
#include "verifier/chain/stages.h"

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

}  // namespace

CrossValidation::CrossValidation(Preprocessing preprocessing, std::vector<Moments> parts, const Folds& folds,
                                 const Matrix& rows)
    : preprocessing_(std::move(preprocessing)),
      parts_(std::move(parts)),
      folds_(folds),
      rows_(rows),
      fits_(folds.size()) {}

Candidates& CrossValidation::candidates(Index fold) {
  std::optional<Candidates>& made = fits_[fold].candidates;
  return made ? *made
              : made.emplace(pooled_moments(parts_, fold), preprocessing_, kFoldEm, kSerial, least_repeats());
}

PairTerms CrossValidation::pair_terms(Index fold, const Choices& choices, Precision precision,
                                      double between_weight) {
  FoldFit& own = fits_[fold];
  const HeldOutTrials& held_out = folds_.held_out[fold];
  if (own.held_out.size() == 0) own.held_out = preprocessing_.apply(Matrix(rows_(held_out.rows, Eigen::all)));
  const UnshrunkFit& fit = candidates(fold).fit(choices.components, kSerial);
  PairScorer& scorer = own.scorers.try_emplace(&fit, fit, own.held_out).first->second;
  return scorer.terms(choices, held_out.trials, precision, between_weight);
}

Index CrossValidation::least_repeats() const {
  double all = 0;
  double most_held_out = 0;
  for (Index part = 0; part < std::ssize(parts_); ++part) {
    const double repeats = parts_[part].between.samples() - parts_[part].between.identities();
    all += repeats;
    if (part < folds_.size()) most_held_out = std::max(most_held_out, repeats);
  }
  return std::llround(all - most_held_out);
}

Index CrossValidation::early_folds() const {
  constexpr Index kEarlyFolds = 2;
  return is_cheap() ? folds_.size() : std::min(kEarlyFolds, folds_.size());
}

std::vector<TrialScores> CrossValidation::trial_scores(const Choices& choices, Index folds,
                                                       const Execution& execution) {
  std::vector<TrialScores> scores(folds);
  parallel_for(execution, folds, [&](Index fold, int) {
    const HeldOutTrials& held_out = folds_.held_out[fold];
    scores[fold] = {pair_terms(fold, choices, Precision::float32).scores(choices.rescaling, held_out.trials),
                    held_out.targets};
  });
  return scores;
}

HeldOutLosses CrossValidation::losses(const Choices& choices, std::span<const Rescaling> rescalings,
                                      double bar, const Execution& execution) {
  std::vector scores(rescalings.size(), std::vector<TrialScores>(folds_.size()));
  const auto losses_with = [&](Index first, Index end) {
    parallel_for(execution, end - first, [&](Index task, int) {
      const Index fold = first + task;
      const HeldOutTrials& held_out = folds_.held_out[fold];
      const PairTerms terms = pair_terms(fold, choices, Precision::float32);
      for (std::size_t r = 0; r < rescalings.size(); ++r)
        scores[r][fold] = {terms.scores(rescalings[r], held_out.trials), held_out.targets};
    });
    std::vector<double> losses;
    losses.reserve(scores.size());
    for (const auto& by_fold : scores) losses.push_back(binned_min_cllr(std::span(by_fold).first(end)));
    return losses;
  };
  if (early_folds() == folds_.size()) return {.losses = losses_with(0, folds_.size())};
  const double early = std::ranges::min(losses_with(0, early_folds()));
  return {early, early > bar ? std::vector<double>() : losses_with(early_folds(), folds_.size())};
}

HeldOutFold CrossValidation::held_out_fold(Index fold, const Choices& choices, const TuningSample& sample,
                                           const Extension& extend) {
  const HeldOutTrials& held_out = folds_.held_out[fold];
  Verifier::Chain chain{.stages = preprocessing_.stages,
                        .model = candidates(fold).model(choices, kSerial),
                        .rescaling = choices.rescaling};
  HeldOutFold result{.verifier = Verifier(extend ? extend(std::move(chain), fold) : std::move(chain)),
                     .rows = sample.rows(held_out.rows, Eigen::all),
                     .trials = held_out.trials,
                     .targets = held_out.targets};
  for (const Index row : held_out.rows) {
    result.labels.push_back(sample.labels[row]);
    result.row_numbers.push_back(sample.row_numbers[row]);
  }
  try {
    result.transformed = result.verifier.transform(result.rows, kSerial);
    if (extend ||
        (preprocessing_.keeps_every_direction() && any_not_finite(result.rows.data(), result.rows.size()))) {
      HeldOutTrials some = affordable_trials(held_out, result.rows);
      const Sets sets(result.verifier, result.rows, {}, kSerial);
      result.scores = score_trials(sets, sets, some.trials, kSerial);
      result.trials = std::move(some.trials);
      result.targets = some.targets;
    } else {
      result.scores = pair_terms(fold, choices, Precision::float64).scores(choices.rescaling, result.trials);
    }
  } catch (const InvalidRow& error) {
    throw SingularCovariance(message("a held-out row ", error.problem()));
  }
  if (!result.scores.allFinite()) throw SingularCovariance("a held-out score overflows");
  return result;
}

std::vector<HeldOutFold> CrossValidation::held_out_folds(const Choices& choices, const TuningSample& sample,
                                                         const Extension& extend,
                                                         const Execution& execution) {
  std::vector<std::unique_ptr<HeldOutFold>> made(folds_.size());
  parallel_for(execution, folds_.size(), [&](Index fold, int) {
    made[fold] = std::make_unique<HeldOutFold>(held_out_fold(fold, choices, sample, extend));
  });
  std::vector<HeldOutFold> result;
  result.reserve(made.size());
  for (const auto& fold : made) result.push_back(std::move(*fold));
  return result;
}

double cosine_eer(const TuningSample& sample, const Folds& folds, const Execution& execution) {
  const std::vector<Stage> stages{column_scaling(sample, Standardization::none), LengthScaling()};
  std::vector<Vector> by_fold(folds.size());
  parallel_for(execution, folds.size(), [&](Index fold, int) {
    const HeldOutTrials& held_out = folds.held_out[fold];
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
