#include "identity/scoring/scorer.h"

#include <array>
#include <cstring>
#include <numeric>

#include "identity/scoring/soft_tails.h"
#include "identity/scoring/tiles.h"

namespace lingauss {
namespace {

/// Reading the sums takes longer than scoring them, and sorting trials by one side halves the reads.
class TrialSorter {
 public:
  TrialSorter(const Scorer& scorer, Index bytes_each)
      : side_(scorer.first.size() <= scorer.second.size() ? 0 : 1),
        sets_(std::min(scorer.first.size(), scorer.second.size())),
        other_bytes_(bytes_each * std::max(scorer.first.size(), scorer.second.size())) {}

  /// Whether so many trials, in no order, would repay it.
  [[nodiscard]] bool serves(Index trials) const {
    constexpr Index kCachedBytes = Index{256} << 10;  // Half of a small second-level cache.
    constexpr Index kLeastUses = 2;
    return other_bytes_ > kCachedBytes && trials >= kLeastUses * sets_;
  }

  /// The numbers of the trials in their new order, or none if they are best left as they are.
  [[nodiscard]] Eigen::VectorXi order(const Index* pairs, Index trials) const {
    if (!serves(trials)) return {};
    Eigen::VectorXi next = Eigen::VectorXi::Zero(sets_ + 1);
    Index changes = 0;
    for (Index t = 0; t < trials; ++t) {
      ++next[pairs[2 * t + side_] + 1];
      if (t > 0) changes += pairs[2 * t] != pairs[2 * t - 2] && pairs[2 * t + 1] != pairs[2 * t - 1] ? 1 : 0;
    }
    if (2 * changes <= trials) return {};
    std::partial_sum(next.begin(), next.end(), next.begin());
    Eigen::VectorXi order(trials);
    for (int t = 0; t < trials; ++t) order[next[pairs[Index{2} * t + side_]]++] = t;
    return order;
  }

 private:
  /// The one with fewer sets, which has the longer runs.
  Index side_;
  Index sets_;
  Index other_bytes_;
};

template <class T>
void score_batch(const Scorer& scorer, bool is_one_line, Evidence<T>& evidence, const Index* pairs,
                 std::span<double> scores) {
  const auto is_uniform = [](const SetSums& side) {
    return side.distinct_informations() == 1 && !side.is_empty(0);
  };
  if (is_one_line) evidence.complete_ratios(scorer.first, scorer.second, pairs, scores);
  if (is_one_line && is_uniform(scorer.first) && is_uniform(scorer.second)) {
    const auto [slope, offset] = scorer.calibration.tangent();
    for (double& score : scores) score = static_cast<T>(slope * score + offset);
  } else {
    for (Index t = 0; t < std::ssize(scores); ++t) {
      const Index a = pairs[2 * t];
      const Index b = pairs[2 * t + 1];
      scores[t] = scorer.calibrated<T>(
          a, b, is_one_line ? Ratio{scores[t], 0} : evidence.ratio(scorer.first, a, scorer.second, b));
    }
  }
  if (scorer.tails)
    soften_scores<double>(Eigen::Map<Matrix>(scores.data(), 1, std::ssize(scores)), *scorer.tails);
}

template <class T>
void score_all(const Scorer& scorer, const Index* pairs, std::span<double> scores,
               const Execution& execution) {
  // What a batch looks up stays in the first-level cache from step to step.
  constexpr Index kBatch = 256;
  // So many are sorted in the second-level cache or near it, and scored in some thousandths of a second.
  constexpr Index kMostSorted = Index{1} << 17;
  const bool has_gaps = scorer.first.has_gaps() || scorer.second.has_gaps();
  const bool is_one_line = !has_gaps && scorer.pair_information == 0;
  const Index trials = std::ssize(scores);
  const Index least = has_gaps ? kGappyScoresInTask : kScoresInTask;
  const int workers = worker_count(execution, tile_count(trials, least));
  const Index share = tile_count(trials, workers * tile_count(trials, workers * kMostSorted));
  const TrialSorter sorter(scorer, Index{sizeof(T)} * scorer.model.rank());
  auto evidences = Evidence<T>::for_workers(scorer.model, workers);
  const Index tile = !has_gaps && sorter.serves(share) ? share : least;
  for_each_tile(execution, trials, tile, [&](Index begin, Index count, int worker) {
    const Index* const own = pairs + 2 * begin;
    const Eigen::VectorXi order = sorter.order(own, count);
    for (Index first = 0; first < count; first += kBatch) {
      const Index size = std::min(kBatch, count - first);
      if (order.size() == 0) {
        score_batch(scorer, is_one_line, evidences[worker], own + 2 * first,
                    scores.subspan(begin + first, size));
        continue;
      }
      std::array<Index, 2 * kBatch> batch;
      std::array<double, kBatch> found;
      for (Index t = 0; t < size; ++t)
        std::memcpy(&batch[2 * t], own + Index{2} * order[first + t], 2 * sizeof(Index));
      score_batch(scorer, is_one_line, evidences[worker], batch.data(), std::span(found).first(size));
      for (Index t = 0; t < size; ++t) scores[begin + order[first + t]] = found[t];
    }
    if (worker == 0) poll(execution, {"Scoring", begin + count, trials});
  });
}

}  // namespace

void Scorer::score_trials(const Index* pairs, std::span<double> scores, const Execution& execution) const {
  if (scores.empty()) return;
  std::visit([&]<class T>(const MatrixOf<T>&) { score_all<T>(*this, pairs, scores, execution); },
             first.sums());
}

template <class Out>
void Scorer::score_matrix(Index first_row, View<Out> out, const Execution& execution) const {
  const auto write = [&]<class T>(TileFiller<T>& filler, const Run& rows, const Run& columns) {
    if constexpr (std::is_same_v<T, Out>) {
      if (rows.is_contiguous() && columns.is_contiguous()) {
        filler.fill(rows, columns,
                    out.block(rows.sets[0] - first_row, columns.sets[0], rows.size(), columns.size()), tails);
        return;
      }
    }
    const T* score = filler.fill(rows, columns, tails);
    for (const Index row : rows.sets) {
      for (const Index column : columns.sets) out(row - first_row, column) = static_cast<Out>(*score++);
    }
  };
  std::visit(
      [&]<class T>(const MatrixOf<T>&) {
        const bool has_panels = TileFiller<T>::has_panels(*this);
        const Runs rows(first, first_row, out.rows(), kTileRows);
        // Each tile computes its left factors anew, so tiles are as wide as leaves the workers enough tasks.
        constexpr Index kTasksForEachWorker = 24;
        constexpr Index kMostWidening = 4;
        const Index width = TileFiller<T>::most_columns(*this);
        const Index tiles = rows.size() * tile_count(second.size(), width);
        const Index widening =
            std::clamp<Index>(tiles / (kTasksForEachWorker * worker_count(execution, tiles)), 1,
                              has_panels && !first.has_gaps() ? kMostWidening : 1);
        const Runs columns(second, 0, second.size(), widening * width);
        for_each_score_tile<T>(
            *this, rows, columns, execution,
            [&](TileFiller<T>& filler, const Run& some, const Run& others, int) {
              // So few left factors leave the panels in the cache.
              const bool is_banded = has_panels && others.size() >= kLeastPanelSide;
              for (const Run& band : some.split(is_banded ? 2 * kLeastPanelSide : some.size()))
                write(filler, band, others);
            });
      },
      first.sums());
}

template void Scorer::score_matrix<float>(Index, View<float>, const Execution&) const;
template void Scorer::score_matrix<double>(Index, View<double>, const Execution&) const;

}  // namespace lingauss
