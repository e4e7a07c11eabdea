#include "tuning/search/column_fits.h"

#include <cmath>

namespace lingauss {

Candidates& ColumnFits::candidates(Index fold) {
  std::optional<Candidates>& made = fits_[fold].candidates;
  return made ? *made
              : made.emplace(pooled_moments(parts_, fold), preprocessing_, kFoldEm, kSerial, least_repeats());
}

PairTerms ColumnFits::pair_terms(Index fold, const Choices& choices, Precision precision,
                                 double between_weight) {
  FoldFit& own = fits_[fold];
  const HeldOutTrials& held_out = folds_.held_out[fold];
  if (own.held_out.size() == 0) own.held_out = preprocessing_.apply(Matrix(rows_(held_out.rows, Eigen::all)));
  const UnshrunkFit& fit = candidates(fold).fit(choices.components, kSerial);
  PairScorer& scorer = own.scorers.try_emplace(&fit, fit, own.held_out).first->second;
  return scorer.terms(choices, held_out.trials, precision, between_weight);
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
