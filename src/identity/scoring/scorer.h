#pragma once

#include <limits>
#include <span>

#include "identity/scoring/evidence.h"
#include "identity/scoring/mutual_information.h"
#include "lingauss/calibration.h"

namespace lingauss {

/// The most matches that a search holds for each thread, which is some tens of megabytes.
inline constexpr Index kMatchesInMemory = Index{1} << 20;
/// A search's floor is of little use until it has seen this many sets for each match.
inline constexpr Index kLeastSetsForEachMatch = 200;

/// Scores `first` against `second`, as the calibrated ratio. A set with nothing observed
/// scores 0. Both sides hold sums of the same type.
struct Scorer {
  const JointBayesian& model;
  const SetSums& first;
  const SetSums& second;
  /// A scorer gives its tangent.
  const ScoreCalibration& calibration;
  /// I of a complete pair, where the line depends on a trial's own. With 0, one line serves all.
  double pair_information = 0;
  /// Where the results' soft tails begin, if they are to have any.
  std::optional<Bounds> tails = std::nullopt;
  /// A search passes over lower scores, which lets it screen from the start.
  double floor = -std::numeric_limits<double>::infinity();
  /// In its place, one for each set of `first`.
  std::span<const double> floors = {};

  /// For two sets, given L(0) of their union.
  [[nodiscard]] Calibration line(Index a, Index b, double joint_at_zero) const {
    if (pair_information == 0) return calibration.tangent();
    const bool has_gaps = !(first.information(a).missing.empty() && second.information(b).missing.empty());
    return calibration.tangent(mutual_information(first, a, second, b, joint_at_zero) / pair_information,
                               has_gaps);
  }

  /// The score of two sets with this raw ratio.
  template <class T>
  [[nodiscard]] T calibrated(Index a, Index b, const Ratio& ratio) const {
    if (first.is_empty(a) || second.is_empty(b)) return 0;
    const auto [slope, offset] = line(a, b, ratio.joint_at_zero);
    return static_cast<T>(slope * ratio.value + offset);
  }

  /// `pairs` holds an index into each side for each score.
  void score_trials(const Index* pairs, std::span<double> scores, const Execution& execution) const;

  /// The rows of `out` are the sets of `first` from `first_row` on.
  template <class Out>
  void score_matrix(Index first_row, View<Out> out, const Execution& execution) const;

  /// For the sets of `first` from `first_row` on, the best of `second`, best first. Ties go to the lower
  /// index. Sets with nothing observed match nothing, and the places left have the index -1.
  void best_matches(Index first_row, View<double> scores, View<Index> indices,
                    const Execution& execution) const;
};

}  // namespace lingauss
