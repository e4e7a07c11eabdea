#include "identity/scorer.h"

#include "compute/simd.h"
#include "identity/tiles.h"

namespace lingauss {
namespace {

constexpr Index kTrialsAhead = 4;

template <class T>
[[gnu::always_inline]] inline void prefetch_set(const SetSums& side, const MatrixOf<T>& sums, Index set) {
  prefetch(sums.data() + set * sums.cols(), sums.cols());
  __builtin_prefetch(&side.counts[set]);
  __builtin_prefetch(&side.evidence[set]);
}

}  // namespace

void Scorer::score_trials(const Index* pairs, std::span<double> scores, const Execution& execution) const {
  const Index tile = first.lost.empty() && second.lost.empty() ? 8192 : 256;
  const Index trials = std::ssize(scores);
  std::visit(
      [&]<class T>(const MatrixOf<T>& sums) {
        const auto& other_sums = std::get<MatrixOf<T>>(second.sums);
        std::vector<TileFiller<T>> fillers(worker_count(execution, tile_count(trials, tile)),
                                           TileFiller<T>(*this));
        for_each_tile(execution, trials, tile, [&](Index begin, Index count, int worker) {
          for (Index t = begin; t < begin + count; ++t) {
            if (const Index ahead = t + kTrialsAhead; ahead < trials) {
              prefetch_set(first, sums, pairs[2 * ahead]);
              prefetch_set(second, other_sums, pairs[2 * ahead + 1]);
            }
            scores[t] = fillers[worker].score(pairs[2 * t], pairs[2 * t + 1]);
          }
        });
      },
      first.sums);
}

template <class Out>
void Scorer::score_matrix(Index first_row, View<Out> out, const Execution& execution) const {
  const auto write = [&]<class T>(TileFiller<T>& filler, const Runs::Run& rows, const Runs::Run& columns,
                                  int) {
    const Index height = std::ssize(rows.sets);
    const Index width = std::ssize(columns.sets);
    if constexpr (std::is_same_v<T, Out>) {
      if (rows.is_contiguous() && columns.is_contiguous()) {
        filler.fill(rows, columns, out.block(rows.sets[0] - first_row, columns.sets[0], height, width));
        return;
      }
    }
    const T* score = filler.fill(rows, columns);
    for (const Index row : rows.sets) {
      for (const Index column : columns.sets) out(row - first_row, column) = static_cast<Out>(*score++);
    }
  };
  std::visit(
      [&]<class T>(const MatrixOf<T>&) {
        for_each_score_tile<T>(*this, first_row, out.rows(), execution, write);
      },
      first.sums);
}

template void Scorer::score_matrix<float>(Index, View<float>, const Execution&) const;
template void Scorer::score_matrix<double>(Index, View<double>, const Execution&) const;

}  // namespace lingauss
