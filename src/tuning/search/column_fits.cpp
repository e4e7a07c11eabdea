#include "tuning/search/column_fits.h"

#include <cmath>

#include "identity/sets/gap_patterns.h"

namespace lingauss {
namespace {

/// Where identities have equally many rows, the moments' estimates are the likelihood's maximum in each
/// direction in which identities differ. EM weighs the means by their noise, which goes as 1 / rows.
bool is_balanced(const GroupedMeans& between) {
  // Equal weights then add a hundredth to the variance of an estimate, at most.
  constexpr double kMostRelativeVariance = 0.01;
  const double mean = between.mean_inverse_samples();
  double squares = 0;
  for (const auto& group : between.groups)
    squares += group.identities * std::pow(1 / group.samples - mean, 2);
  return squares <= kMostRelativeVariance * mean * mean * between.identities();
}

}  // namespace

Candidates& ColumnFits::candidates(Index fold) {
  std::optional<Candidates>& made = fits_[fold].candidates;
  return made ? *made : made.emplace(pooled_moments(parts_, fold), preprocessing_, kSerial, least_repeats());
}

PairTerms ColumnFits::pair_terms(Index fold, const Choices& choices, double between_weight) {
  Candidates& own = candidates(fold);
  const HeldOutTrials& held_out = folds_.held_out[fold];
  std::map<Index, PairScorer>& scorers = fits_[fold].scorers;
  const Index directions = own.directions(choices.components);
  if (!scorers.contains(directions)) {
    scorers.try_emplace(
        directions,
        own.fit(directions, is_balanced(own.moments().between) ? kMomentEstimates : kFoldEm, kSerial),
        preprocessing_.apply(gather_rows(rows_, held_out.rows)));
  }
  return scorers.at(directions).terms(choices, held_out.trials, between_weight);
}

JointBayesian ColumnFits::model(Index fold, const Choices& choices) {
  Candidates& own = candidates(fold);
  return own.model(own.fit(choices.components, kFoldEm, kSerial), choices, Purpose::scoring, kSerial);
}

Index ColumnFits::least_repeats() const {
  double all = 0;
  double most_held_out = 0;
  for (Index part = 0; part < std::ssize(parts_); ++part) {
    const double repeats = parts_[part].between.samples() - parts_[part].between.identities();
    all += repeats;
    if (part < folds_.size()) most_held_out = std::max(most_held_out, repeats);
  }
  return std::llround(all - most_held_out);
}

}  // namespace lingauss
