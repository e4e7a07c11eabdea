#include "identity/scorer.h"

#include "identity/tiles.h"

namespace lingauss {

void Scorer::score_trials(const Index* pairs, std::span<double> scores, const Execution& execution) const {
  const bool has_gaps = first.has_gaps() || second.has_gaps();
  const Index tile = has_gaps ? kGappyScoresInTask : kScoresInTask;
  const Index trials = std::ssize(scores);
  std::visit(
      [&]<class T>(const MatrixOf<T>&) {
        auto evidences = Evidence<T>::for_workers(model, worker_count(execution, tile_count(trials, tile)));
        for_each_tile(execution, trials, tile, [&](Index begin, Index count, int worker) {
          Evidence<T>& evidence = evidences[worker];
          if (!has_gaps)
            evidence.complete_ratios(first, second, pairs + 2 * begin, scores.subspan(begin, count));
          for (Index t = begin; t < begin + count; ++t) {
            const Index a = pairs[2 * t];
            const Index b = pairs[2 * t + 1];
            scores[t] = calibrated<T>(a, b, has_gaps ? evidence.ratio(first, a, second, b) : scores[t]);
          }
          if (worker == 0) poll(execution, {"Scoring", begin + count, trials});
        });
      },
      first.sums());
}

template <class Out>
void Scorer::score_matrix(Index first_row, View<Out> out, const Execution& execution) const {
  const auto write = [&]<class T>(TileFiller<T>& filler, const Run& rows, const Run& columns, int) {
    if constexpr (std::is_same_v<T, Out>) {
      if (rows.is_contiguous() && columns.is_contiguous()) {
        filler.fill(rows, columns,
                    out.block(rows.sets[0] - first_row, columns.sets[0], rows.size(), columns.size()));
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
        const Runs rows(first, first_row, out.rows(), kTileRows);
        const Runs columns(second, 0, second.size(), TileFiller<T>::most_columns(*this));
        for_each_score_tile<T>(*this, rows, columns, execution, write);
      },
      first.sums());
}

template void Scorer::score_matrix<float>(Index, View<float>, const Execution&) const;
template void Scorer::score_matrix<double>(Index, View<double>, const Execution&) const;

}  // namespace lingauss
