#pragma once

#include "identity/scoring/scorer.h"
#include "verifier/scoring/sets.h"

namespace lingauss {

/// Two sides, scored through the whole calibration. A trial in which a set has far cells gets the lower of
/// its scores with and without them. So a shared gap code makes no match, and a true extreme on one side
/// still excludes.
class Sides {
 public:
  /// Both must outlive this. A cohort's deviations are those of scores without tails.
  Sides(const Sets& first, const Sets& second, bool has_tails);

  void score_trials(std::span<const Trial> trials, Vector& scores, const Execution& execution) const;
  // These two are as those of `Scorer`.
  template <class T>
  void score_matrix(Index first_row, View<T> out, const Execution& execution) const;
  void best_matches(Index first_row, View<double> scores, View<Index> indices,
                    const Execution& execution) const;
  /// The same before the curve and the bounds. Matches under a probe's floor, if given, may be left out.
  void best_tangent_matches(Index first_row, std::span<const double> floors, View<double> scores,
                            View<Index> indices, const Execution& execution) const;

 private:
  [[nodiscard]] bool has_far_cells() const { return first_.state().trimmed || second_.state().trimmed; }
  [[nodiscard]] Scorer scorer_of(const SetSums& first, const SetSums& second) const;
  /// Takes a scorer's results through the curve and the bounds.
  template <class T>
  void finish(View<T> scores, const Execution& execution) const;
  /// `out` has a scorer's results for these sets of the first side. Where nothing is left of a side without
  /// its far cells, the score is at most `of_nothing`.
  template <class T>
  void lower_rows(std::span<const Index> rows, View<T> out, double of_nothing,
                  const Execution& execution) const;

  const Sets& first_;
  const Sets& second_;
  std::optional<Bounds> tails_;
};

}  // namespace lingauss
