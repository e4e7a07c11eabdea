#pragma once

#include <span>
#include <vector>

#include "identity/scoring/set_sums.h"

namespace lingauss {

/// Some sets of one side that are scored alike.
struct Run {
  /// What they all have, so that their scores are a matrix product. Null for sets whose information is too
  /// rare to repay one, which are scored pair by pair.
  const Information* information;
  /// Ascending.
  std::span<const Index> sets;

  [[nodiscard]] Index size() const { return std::ssize(sets); }
  [[nodiscard]] bool is_contiguous() const { return sets.back() - sets.front() + 1 == size(); }
  /// Whether nothing was observed of its sets.
  [[nodiscard]] bool is_empty() const { return information && information->count == 0; }

  /// Pieces of nearly equal sizes, none above `longest`.
  [[nodiscard]] std::vector<Run> split(Index longest) const;
};

/// `count` sets of one side, from `first` on, in runs of at most `longest`.
class Runs {
 public:
  Runs(const SetSums& side, Index first, Index count, Index longest);
  Runs(const Runs&) = delete;

  [[nodiscard]] Index size() const { return std::ssize(runs_); }
  const Run& operator[](Index i) const { return runs_[i]; }

 private:
  std::vector<std::vector<Index>> groups_;
  std::vector<Run> runs_;
};

}  // namespace lingauss
