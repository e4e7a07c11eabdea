#include "verifier/cross_validation.h"

#include "verifier/stages.h"

namespace lingauss {
namespace {

// A few expanded steps rank the candidates as converged ones would.
const JointBayesianOptions kFoldEm{.tolerance = 1e-5, .max_iterations = 4};

void append_scores(const Vector& scores, Index targets, SplitScores& split) {
  split.targets.insert(split.targets.end(), scores.begin(), scores.begin() + targets);
  split.nontargets.insert(split.nontargets.end(), scores.begin() + targets, scores.end());
}

/// Where a fold is costly and alone holds hundreds of identities, two of them tell enough.
Index folds_to_score(const Folds& folds, Index width) {
  constexpr Index kCheapWidth = 200;
  constexpr Index kManyIdentities = 250;
  return folds.size() > 0 && width > kCheapWidth && folds.held_out[0].identities >= kManyIdentities
             ? 2
             : folds.size();
}

}  // namespace

CrossValidation::CrossValidation(const Dataset& data, const TuningSample& sample, const Folds& folds,
                                 Preprocessing preprocessing, const JointBayesianOptions& gaps_em,
                                 const Execution& execution)
    : sample_(sample),
      folds_(folds),
      preprocessing_(std::move(preprocessing)),
      fits_(folds_to_score(folds, preprocessing_.width())) {
  FoldPass pass(sample,
                data.in_memory() && data.in_memory()->labels.data() == sample.labels.data() ? RowShares()
                                                                                            : sample.thinning,
                preprocessing_, folds);
  data.run(pass, execution);
  outliers = pass.outliers();
  coverage = preprocessing_.axes.size() > 0 ? sample.coverage : pass.coverage();
  parts_ = pass.moments(gaps_em, execution);
}

std::vector<SplitScores> CrossValidation::scores(const Choices& choices,
                                                 std::span<const Rescaling> rescalings,
                                                 const Execution& execution) {
  std::vector<std::vector<Vector>> by_fold(fits_.size());
  parallel_for(execution, folds_in_use(), [&](Index fold, int) {
    auto& [candidates, rows] = fits_[fold];
    const HeldOutTrials& held_out = folds_.held_out[fold];
    if (!candidates) {
      rows = preprocessing_.apply(Matrix(sample_.rows(held_out.rows, Eigen::all)));
      candidates.emplace(pooled_moments(parts_, fold), preprocessing_.axes.size() == 0, kFoldEm, kSerial);
    }
    DiagonalForm form = candidates->form(choices, kSerial);
    const JointBayesian model(
        {std::move(form.origin), std::move(form.projection), std::move(form.basis), form.psi,
         Vector::Constant(preprocessing_.width(), candidates->residual_deviation(choices.components))});
    for (const Rescaling rescaling : rescalings) {
      try {
        const Sets sets(Verifier({.model = model, .rescaling = rescaling}), rows, {}, kSerial);
        by_fold[fold].push_back(score_trials(sets, sets, held_out.trials, kSerial));
      } catch (const InvalidRow& error) {
        throw SingularCovariance("a held-out row " + error.problem());
      }
    }
  });
  std::vector<SplitScores> result(rescalings.size());
  for (Index fold = 0; fold < folds_in_use(); ++fold) {
    for (std::size_t r = 0; r < result.size(); ++r)
      append_scores(by_fold[fold][r], folds_.held_out[fold].targets, result[r]);
  }
  return result;
}

SplitScores cosine_scores(const TuningSample& sample, const Folds& folds, Index count,
                          const ColumnScaling& centring) {
  const std::vector<Stage> stages{centring, LengthScaling()};
  SplitScores split;
  for (const HeldOutTrials& held_out : std::span(folds.held_out).first(count)) {
    Matrix rows = staged_rows(stages, Matrix(sample.rows(held_out.rows, Eigen::all)), 0);
    rows = rows.array().isNaN().select(0.0, rows);
    Vector scores(held_out.trials.size());
    for (Index t = 0; t < scores.size(); ++t)
      scores[t] = rows.row(held_out.trials[t].enroll).dot(rows.row(held_out.trials[t].test));
    append_scores(scores, held_out.targets, split);
  }
  return split;
}

}  // namespace lingauss
