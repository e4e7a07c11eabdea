#include "identity/scoring/scorer.h"

#include <numeric>

#include "identity/scoring/soft_tails.h"
#include "identity/scoring/tiles.h"

namespace lingauss {
namespace {

template <class T>
void score_in_order(const Scorer& scorer, const Index* pairs, std::span<double> scores,
                    const Progress& before, const Execution& execution) {
  const bool has_gaps = scorer.first.has_gaps() || scorer.second.has_gaps();
  const bool is_one_line = !has_gaps && scorer.pair_information == 0;
  const Index tile = has_gaps ? kGappyScoresInTask : kScoresInTask;
  const Index trials = std::ssize(scores);
  auto evidences = Evidence<T>::for_workers(scorer.model, worker_count(execution, tile_count(trials, tile)));
  for_each_tile(execution, trials, tile, [&](Index begin, Index count, int worker) {
    Evidence<T>& evidence = evidences[worker];
    if (is_one_line)
      evidence.complete_ratios(scorer.first, scorer.second, pairs + 2 * begin, scores.subspan(begin, count));
    for (Index t = begin; t < begin + count; ++t) {
      const Index a = pairs[2 * t];
      const Index b = pairs[2 * t + 1];
      scores[t] = scorer.calibrated<T>(
          a, b, is_one_line ? Ratio{scores[t], 0} : evidence.ratio(scorer.first, a, scorer.second, b));
    }
    if (scorer.tails) soften_scores<double>(Eigen::Map<Matrix>(&scores[begin], 1, count), *scorer.tails);
    if (worker == 0) poll(execution, {before.stage, before.done + begin + count, before.total});
  });
}

/// Reading the sums takes longer than scoring them, and sorting by the first side halves the reads.
bool repays_sorting(const Index* pairs, Index trials, Index sets, Index bytes_each) {
  constexpr Index kCachedBytes = Index{256} << 10;  // Half of a small second-level cache.
  constexpr Index kLeastUses = 2;
  if (sets * bytes_each <= kCachedBytes || trials < kLeastUses * sets) return false;
  Index changes = 0;
  for (Index t = 1; t < trials; ++t)
    changes += pairs[2 * t] != pairs[2 * t - 2] && pairs[2 * t + 1] != pairs[2 * t - 1] ? 1 : 0;
  return kLeastUses * changes > trials;
}

template <class T>
void score_sorted(const Scorer& scorer, const Index* pairs, std::span<double> scores, const Progress& before,
                  const Execution& execution) {
  const Index trials = std::ssize(scores);
  std::vector<std::int32_t> next(scorer.first.size() + 1);
  for (Index t = 0; t < trials; ++t) ++next[pairs[2 * t] + 1];
  std::partial_sum(next.begin(), next.end(), next.begin());
  Eigen::VectorXi places(trials);
  MatrixOf<Index> sorted(trials, 2);
  for (Index t = 0; t < trials; ++t) {
    places[t] = next[pairs[2 * t]]++;
    sorted.row(places[t]) << pairs[2 * t], pairs[2 * t + 1];
  }
  Vector sorted_scores(trials);
  score_in_order<T>(scorer, sorted.data(), {sorted_scores.data(), scores.size()}, before, execution);
  for (Index t = 0; t < trials; ++t) scores[t] = sorted_scores[places[t]];
}

}  // namespace

void Scorer::score_trials(const Index* pairs, std::span<double> scores, const Execution& execution) const {
  // So many trials are sorted within the last-level cache.
  constexpr Index kTrialsAtOnce = Index{1} << 18;
  const Index trials = std::ssize(scores);
  std::visit(
      [&]<class T>(const MatrixOf<T>& sums) {
        for (Index begin = 0; begin < trials; begin += kTrialsAtOnce) {
          const Index count = std::min(kTrialsAtOnce, trials - begin);
          // The sort is serial, which costs more than it saves where many threads share the reads.
          constexpr int kMostWorkers = 4;
          const bool sorts =
              worker_count(execution, tile_count(count, kScoresInTask)) <= kMostWorkers &&
              repays_sorting(pairs + 2 * begin, count, first.size(), Index{sizeof(T)} * sums.cols());
          (sorts ? score_sorted<T> : score_in_order<T>)(*this, pairs + 2 * begin,
                                                        scores.subspan(begin, count),
                                                        {"Scoring", begin, trials}, execution);
        }
      },
      first.sums());
}

template <class Out>
void Scorer::score_matrix(Index first_row, View<Out> out, const Execution& execution) const {
  const auto write = [&]<class T>(TileFiller<T>& filler, const Run& rows, const Run& columns, int) {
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
        const Runs rows(first, first_row, out.rows(), kTileRows);
        const Runs columns(second, 0, second.size(), TileFiller<T>::most_columns(*this));
        for_each_score_tile<T>(*this, rows, columns, execution, write);
      },
      first.sums());
}

template void Scorer::score_matrix<float>(Index, View<float>, const Execution&) const;
template void Scorer::score_matrix<double>(Index, View<double>, const Execution&) const;

}  // namespace lingauss
