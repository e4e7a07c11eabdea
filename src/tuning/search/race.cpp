#include "tuning/search/race.h"

#include <cmath>

namespace lingauss {

Race::Race(CrossValidation& validation, const Candidate& start, Index folds,
           std::vector<Rescaling> rescalings)
    : validation_(validation), folds_(folds), rescalings_(std::move(rescalings)) {
  take_lead(start);
}

void Race::take_lead(const Candidate& candidate) {
  leader_ = candidate;
  leader_.rescaling = rescalings_[standing(candidate, folds_).rescaling];
}

const FoldScores& Race::scores(Candidate candidate, Index folds) {
  candidate.rescaling = rescalings_[0];
  if (latest_ != candidate) latest_scores_.assign(rescalings_.size(), {});
  latest_ = candidate;
  validation_.score_folds(candidate, rescalings_, folds, latest_scores_);
  return latest_scores_;
}

Race::Standing Race::standing(Candidate candidate, Index folds) {
  candidate.rescaling = rescalings_[0];
  const auto [entry, is_new] = standings_.try_emplace({candidate, folds});
  Standing& best = entry->second;
  if (!is_new || folds == 0) return best;
  try {
    const FoldScores& all = scores(candidate, folds);
    for (std::size_t r = 0; r < all.size(); ++r) {
      const double loss = binned_min_cllr(std::span(all[r]).first(folds));
      if (loss < (1 - kSearch.to_move.share) * best.loss) best = {.rescaling = r, .loss = loss};
    }
  } catch (const SingularCovariance&) {
    best = {};
  }
  return best;
}

Eigen::ArrayXd Race::fold_losses(const Candidate& candidate, Index folds) {
  const std::size_t rescaling = standing(candidate, folds).rescaling;
  const std::span by_fold(scores(candidate, folds)[rescaling]);
  Eigen::ArrayXd losses(folds);
  for (Index fold = 0; fold < folds; ++fold) losses[fold] = binned_min_cllr(by_fold.subspan(fold, 1));
  return losses;
}

bool Race::beats_leader(const Candidate& candidate, Index folds, const Margin& margin) {
  const double to_beat = standing(leader_, folds).loss;
  if (!(standing(candidate, folds).loss < (1 - margin.share) * to_beat)) return false;
  if (margin.standard_errors == 0 || std::isinf(to_beat)) return true;
  const Eigen::ArrayXd losses = fold_losses(candidate, folds);
  const Eigen::ArrayXd gains = fold_losses(leader_, folds) - losses;
  const double variance = (gains - gains.mean()).square().mean() / static_cast<double>(folds - 1);
  return gains.mean() > margin.standard_errors * std::sqrt(variance);
}

bool Race::challenge(const Candidate& candidate, const Margin& margin, const Margin& to_go_on) {
  const Index first = first_folds(candidate);
  if (first < folds_ && !beats_leader(candidate, first, to_go_on)) return false;
  if (!beats_leader(candidate, folds_, margin)) return false;
  take_lead(candidate);
  return true;
}

Index Race::first_folds(const Candidate& candidate) const {
  return std::min(folds_, validation_.affordable_folds(candidate));
}

bool Race::try_move(const Candidate& candidate) {
  const Index first = first_folds(candidate);
  if (first == folds_) return challenge(candidate);
  Margin to_go_on = kSearch.to_go_on;
  if (std::ssize(misjudgements_) >= kSearch.moves_to_judge_by) {
    double squares = 0;
    for (const auto& [move, error] : misjudgements_) squares += error * error;
    const double typical = std::sqrt(squares / static_cast<double>(misjudgements_.size() - 1));
    to_go_on.share = std::max(to_go_on.share, kSearch.to_move.share - kSearch.errors_to_go_on * typical);
  }
  if (!beats_leader(candidate, first, to_go_on)) return false;
  const auto ratio = [&](Index folds) {
    return standing(candidate, folds).loss / standing(leader_, folds).loss;
  };
  if (const double error = ratio(first) - ratio(folds_); candidate != leader_ && std::isfinite(error))
    misjudgements_[{leader_, candidate}] = error;
  return challenge(candidate);
}

bool Race::is_far_behind(const Candidate& candidate) {
  const Index first = first_folds(candidate);
  const double loss = standing(candidate, first).loss;
  return std::isfinite(loss) && loss > (1 - kSearch.to_walk_on.share) * standing(leader_, first).loss;
}

}  // namespace lingauss
