#include <limits>

#include "compute/simd.h"
#include "identity/tiles.h"

namespace lingauss {
namespace {

struct Match {
  double score;
  Index index;
};

bool is_better(const Match& a, const Match& b) {
  return a.score > b.score || (a.score == b.score && a.index < b.index);
}

/// The best `capacity` matches so far. It gathers up to twice that, so a cut is rare and costs O(1) a match.
class BestMatches {
 public:
  explicit BestMatches(Index capacity) : capacity_(capacity) {}

  template <class T>
  void offer(const T* scores, std::span<const Index> indices) {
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
      for (Index j = first; j < std::min(first + kStretch, size); ++j) {
        if (scores[j] < floor_) continue;
        matches_.push_back({scores[j], indices[j]});
        if (std::ssize(matches_) >= 2 * capacity_) cut();
      }
    }
  }

  void merge(const BestMatches& other) {
    matches_.insert(matches_.end(), other.matches_.begin(), other.matches_.end());
  }

  const std::vector<Match>& sorted() {
    matches_.resize(std::max(capacity_, std::ssize(matches_)),
                    {-std::numeric_limits<double>::infinity(), -1});
    cut();
    std::ranges::sort(matches_, is_better);
    return matches_;
  }

 private:
  void cut() {
    std::ranges::nth_element(matches_, matches_.begin() + capacity_ - 1, is_better);
    matches_.resize(capacity_);
    floor_ = matches_.back().score;
  }

  Index capacity_;
  double floor_ = -std::numeric_limits<double>::infinity();
  std::vector<Match> matches_;
};

}  // namespace

void Scorer::best_matches(Index first_row, View<double> scores, View<Index> indices,
                          const Execution& execution) const {
  const Index k = scores.cols();
  if (scores.size() == 0) return;
  // Each worker keeps its own lists, for as many probes at a time as a fixed memory allows.
  constexpr Index kMatchesInMemory = Index{1} << 20;
  const Index band = std::max<Index>(1, kMatchesInMemory / k);
  for (Index begin = 0; begin < scores.rows(); begin += band) {
    const Index count = std::min(band, scores.rows() - begin);
    std::vector best(worker_count(execution, count * second.size()), std::vector(count, BestMatches(k)));
    const auto gather = [&](auto& filler, const Runs::Run& rows, const Runs::Run& columns, int worker) {
      if (rows.samples == 0 || columns.samples == 0) return;
      const auto* row = filler.fill(rows, columns);
      for (const Index probe : rows.sets) {
        best[worker][probe - first_row - begin].offer(row, columns.sets);
        row += columns.sets.size();
      }
    };
    std::visit(
        [&]<class T>(const MatrixOf<T>&) {
          for_each_score_tile<T>(*this, first_row + begin, count, execution, gather);
        },
        first.sums);
    for_each_tile(execution, count, 1024, [&](Index from, Index size, int) {
      for (Index i = from; i < from + size; ++i) {
        for (std::size_t worker = 1; worker < best.size(); ++worker) best[0][i].merge(best[worker][i]);
        const std::vector<Match>& matches = best[0][i].sorted();
        for (Index j = 0; j < k; ++j) {
          scores(begin + i, j) = first.counts[first_row + begin + i] == 0 ? 0 : matches[j].score;
          indices(begin + i, j) = matches[j].index;
        }
      }
    });
  }
}

}  // namespace lingauss
