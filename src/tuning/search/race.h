#pragma once

#include "tuning/folds/settings.h"
#include "tuning/search/cross_validation.h"

namespace lingauss {

/// Candidates challenge a leader on the same held-out trials. The loss is minCllr: it looks at every
/// operating point, and a few wrong labels cannot dominate it.
class Race {
 public:
  /// On the first `folds`. The `rescalings` share a fit, so each candidate takes the best of them.
  Race(CrossValidation& validation, const Candidate& start, Index folds, std::vector<Rescaling> rescalings);

  [[nodiscard]] const Candidate& leader() const { return leader_; }
  double loss() { return standing(leader_, folds_).loss; }

  /// Whether the candidate beats the leader by the margin on the first `folds`.
  bool beats_leader(const Candidate& candidate, Index folds, const Margin& margin);
  /// The candidate takes the lead if it wins on all the race's folds. It drops out after those that the
  /// budget pays for unless it makes `to_go_on` there.
  bool challenge(const Candidate& candidate, const Margin& margin = kSearch.to_move,
                 const Margin& to_go_on = kSearch.to_go_on);

  /// A challenge by the leader with one choice changed.
  template <class Choice, class T>
  bool try_value(Choice choice, T value) {
    return try_move(changed(choice, value));
  }

  /// Walks down and then up an ascending grid, and turns back after `patience` steps without a gain.
  template <class Choice>
  void walk(Choice choice, const auto& grid, int patience = 1) {
    const Index start = std::ranges::lower_bound(grid, leader_.*choice) - grid.begin();
    for (const Index step : {-1, 1}) {
      int misses = 0;
      for (Index at = start + step; at >= 0 && at < std::ssize(grid) && misses < patience; at += step) {
        const Candidate next = changed(choice, grid[at]);
        misses = try_move(next) ? 0 : is_far_behind(next) ? patience : misses + 1;
      }
      if (leader_.*choice != grid[start]) return;
    }
  }

 private:
  struct Standing {
    /// The place of the best among the rescalings.
    std::size_t rescaling = 0;
    /// Infinite where the candidate cannot be fitted.
    double loss = std::numeric_limits<double>::infinity();
  };
  Standing standing(Candidate candidate, Index folds);
  const FoldScores& scores(Candidate candidate, Index folds);
  Eigen::ArrayXd fold_losses(const Candidate& candidate, Index folds);
  void take_lead(const Candidate& candidate);
  [[nodiscard]] Candidate changed(auto choice, auto value) const {
    Candidate result = leader_;
    result.*choice = value;
    return result;
  }
  /// How many a candidate is first scored on.
  [[nodiscard]] Index first_folds(const Candidate& candidate) const;
  bool try_move(const Candidate& candidate);
  /// Of one that could be fitted.
  bool is_far_behind(const Candidate& candidate);

  CrossValidation& validation_;
  Index folds_;
  std::vector<Rescaling> rescalings_;
  Candidate leader_;
  std::map<std::pair<Candidate, Index>, Standing> standings_;
  /// For each move that saw the other folds, by how much the first had misjudged its share of gain.
  std::map<std::pair<Candidate, Candidate>, double> misjudgements_;
  /// Scores take a megabyte or two, so only the latest candidate's are kept.
  std::optional<Candidate> latest_;
  FoldScores latest_scores_;
};

}  // namespace lingauss
