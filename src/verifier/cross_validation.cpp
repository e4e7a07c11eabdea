#include "verifier/cross_validation.h"

#include "verifier/binned_cllr.h"
#include "verifier/stages.h"

namespace lingauss {
namespace {

// A few expanded steps rank the candidates as converged ones would.
const JointBayesianOptions kFoldEm{.tolerance = 1e-5, .max_iterations = 2};

/// The folds' scores together, each fold's from `score(fold)`.
template <class Function>
SplitScores scores_of_folds(const Folds& folds, const Execution& execution, const Function& score) {
  std::vector<TrialScores> by_fold(folds.size());
  parallel_for(execution, folds.size(), [&](Index fold, int) { by_fold[fold] = score(fold); });
  SplitScores split;
  for (const auto& [scores, targets] : by_fold) {
    split.targets.insert(split.targets.end(), scores.begin(), scores.begin() + targets);
    split.nontargets.insert(split.nontargets.end(), scores.begin() + targets, scores.end());
  }
  return split;
}

/// A trial with gaps costs their square, so only some are scored.
HeldOutTrials affordable_trials(const HeldOutTrials& all, const Matrix& rows) {
  constexpr double kMostWork = 1e8;      // Multiply-adds, for the targets of a fold.
  constexpr double kLeastTargets = 300;  // They still fix a line.
  const double gaps =
      2.0 * static_cast<double>(rows.array().isNaN().count()) / static_cast<double>(rows.rows());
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
  return made ? *made : made.emplace(pooled_moments(parts_, fold), preprocessing_, kFoldEm, kSerial);
}

std::vector<Vector> CrossValidation::pair_scores(Index fold, const Choices& choices,
                                                 std::span<const Rescaling> rescalings, Precision precision) {
  FoldFit& own = fits_[fold];
  const HeldOutTrials& held_out = folds_.held_out[fold];
  if (own.held_out.size() == 0) own.held_out = preprocessing_.apply(Matrix(rows_(held_out.rows, Eigen::all)));
  const UnshrunkFit& fit = candidates(fold).fit(choices.components, kSerial);
  PairScorer& scorer = own.scorers.try_emplace(&fit, fit, own.held_out).first->second;
  return scorer.scores(choices, rescalings, held_out.trials, precision);
}

HeldOutLosses CrossValidation::losses(const Choices& choices, std::span<const Rescaling> rescalings,
                                      double bar, const Execution& execution) {
  // With narrow rows a fold costs so little that every candidate sees them all.
  constexpr Index kEarlyFolds = 2;
  constexpr Index kLeastRacedColumns = 100;
  std::vector scores(rescalings.size(), std::vector<TrialScores>(folds_.size()));
  const auto losses_with = [&](Index first, Index end) {
    parallel_for(execution, end - first, [&](Index task, int) {
      const Index fold = first + task;
      std::vector<Vector> own = pair_scores(fold, choices, rescalings, Precision::float32);
      for (std::size_t r = 0; r < own.size(); ++r)
        scores[r][fold] = {std::move(own[r]), folds_.held_out[fold].targets};
    });
    std::vector<double> losses;
    losses.reserve(scores.size());
    for (const auto& by_fold : scores) losses.push_back(binned_min_cllr(std::span(by_fold).first(end)));
    return losses;
  };
  if (folds_.size() <= kEarlyFolds || preprocessing_.columns() < kLeastRacedColumns) {
    return {.losses = losses_with(0, folds_.size())};
  }
  const double early = std::ranges::min(losses_with(0, kEarlyFolds));
  return {early, early > bar ? std::vector<double>() : losses_with(kEarlyFolds, folds_.size())};
}

SplitScores CrossValidation::scores(const Choices& choices, const Matrix& observed,
                                    const Execution& execution) {
  return scores_of_folds(folds_, execution, [&](Index fold) -> TrialScores {
    const HeldOutTrials& held_out = folds_.held_out[fold];
    const Matrix rows = observed(held_out.rows, Eigen::all);
    const bool has_gaps = preprocessing_.keeps_every_direction() && any_not_finite(rows.data(), rows.size());
    if (!has_gaps) {
      Vector scores = pair_scores(fold, choices, {&choices.rescaling, 1}, Precision::float64)[0];
      if (!scores.allFinite()) throw SingularCovariance("a held-out score overflows");
      return {std::move(scores), held_out.targets};
    }
    const Verifier verifier({.stages = preprocessing_.stages(),
                             .model = candidates(fold).model(choices, kSerial),
                             .rescaling = choices.rescaling});
    const HeldOutTrials some = affordable_trials(held_out, rows);
    try {
      const Sets sets(verifier, rows, {}, kSerial);
      return {score_trials(sets, sets, some.trials, kSerial), some.targets};
    } catch (const InvalidRow& error) {
      throw SingularCovariance("a held-out row " + error.problem());
    }
  });
}

SplitScores cosine_scores(const Matrix& rows, const Folds& folds, const ColumnScaling& centring,
                          const Execution& execution) {
  const std::vector<Stage> stages{centring, LengthScaling()};
  return scores_of_folds(folds, execution, [&](Index fold) -> TrialScores {
    const HeldOutTrials& held_out = folds.held_out[fold];
    Matrix directions = staged_rows(stages, Matrix(rows(held_out.rows, Eigen::all)), 0);
    fill_gaps_with_zero(directions);
    return {trial_products(directions, directions, held_out.trials), held_out.targets};
  });
}

}  // namespace lingauss
