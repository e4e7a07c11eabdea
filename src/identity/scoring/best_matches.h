#pragma once

#include <algorithm>
#include <limits>
#include <span>
#include <vector>

#include "base/simd.h"

namespace lingauss {

struct Match {
  double score;
  Index index;
};

/// The best `capacity` matches so far. It gathers up to twice that, so a cut is rare and costs O(1) a match.
/// Ties go to the lower index.
class BestMatches {
 public:
  BestMatches(Index capacity, double floor) : capacity_(capacity), floor_(floor) {}

  /// No lower score can be among the best.
  [[nodiscard]] double floor() const { return floor_; }

  void offer(double score, Index index) {
    if (!(score >= floor_)) return;
    matches_.push_back({score, index});
    if (std::ssize(matches_) >= 2 * capacity_) cut();
  }

  template <class T>
  void offer(const T* scores, std::span<const Index> indices) {
    // Most stretches hold nothing, which a few vector comparisons show.
    constexpr Index kStretch = 64;
    const Index size = std::ssize(indices);
    for (Index first = 0; first < size; first += kStretch) {
      first = with_simd([scores, first, size, floor = static_cast<T>(floor_)]<int Bytes>() {
        Index at = first;
        for (; at + kStretch <= size; at += kStretch) {
          int found = 0;
          for (Index j = 0; j < kStretch; ++j) found |= scores[at + j] >= floor;
          if (found) break;
        }
        return at;
      });
      for (Index j = first; j < std::min(first + kStretch, size); ++j) offer(scores[j], indices[j]);
    }
  }

  /// Raises the floor as far as the matches so far allow.
  void tighten() {
    if (std::ssize(matches_) >= capacity_) cut();
  }

  void merge(const BestMatches& other) {
    matches_.insert(matches_.end(), other.matches_.begin(), other.matches_.end());
  }

  /// `capacity` of them, best first. Places that nothing filled have the index -1.
  const std::vector<Match>& sorted() {
    matches_.resize(std::max(capacity_, std::ssize(matches_)), {kNoFloor, -1});
    cut();
    std::ranges::sort(matches_, is_better);
    return matches_;
  }

 private:
  static constexpr double kNoFloor = -std::numeric_limits<double>::infinity();

  static bool is_better(const Match& a, const Match& b) {
    return a.score > b.score || (a.score == b.score && a.index < b.index);
  }

  void cut() {
    std::ranges::nth_element(matches_, matches_.begin() + capacity_ - 1, is_better);
    matches_.resize(capacity_);
    floor_ = matches_.back().score;
  }

  Index capacity_;
  double floor_;
  std::vector<Match> matches_;
};

}  // namespace lingauss
