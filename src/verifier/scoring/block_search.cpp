#include <mutex>

#include "base/checks.h"
#include "identity/scoring/best_matches.h"
#include "lingauss/gallery.h"
#include "verifier/scoring/row_screen.h"
#include "verifier/scoring/sides.h"

// Rows that are searched only once need not be kept. Each task enrols a block, searches it while it is in
// the cache, and drops it. The best matches of all the blocks so far give the next one its floors.

namespace lingauss {
namespace {

/// Each probe's best matches, to which several threads add.
class SharedMatches {
 public:
  SharedMatches(Index probes, Index k)
      : best_(probes, BestMatches(k, -std::numeric_limits<double>::infinity())) {}

  std::vector<double> floors() {
    const std::scoped_lock lock(mutex_);
    std::vector<double> floors(best_.size());
    std::ranges::transform(best_, floors.begin(), &BestMatches::floor);
    return floors;
  }

  /// Of a block that begins at `first_row`.
  void add(const Matches& found, Index first_row) {
    const std::scoped_lock lock(mutex_);
    for (Index i = 0; i < found.scores.rows(); ++i) {
      Index j = 0;
      for (; j < found.scores.cols() && found.indices(i, j) >= 0; ++j)
        best_[i].offer(found.scores(i, j), first_row + found.indices(i, j));
      if (j > 0) best_[i].tighten();
    }
  }

  void write(const Sets& probes, Matches& matches) {
    const ScoreCalibration& calibration = probes.verifier().calibration();
    for (Index i = 0; i < probes.size(); ++i) {
      for (Index j = 0; const auto [score, index] : best_[i].sorted()) {
        matches.scores(i, j) = probes.state().sets.is_empty(i) ? 0 : calibration.from_tangent(score);
        matches.indices(i, j++) = index;
      }
    }
  }

 private:
  std::mutex mutex_;
  std::vector<BestMatches> best_;
};

}  // namespace

Matches search_rows(Rows gallery, const Sets& probes, Index k, const Execution& execution,
                    Warnings* warnings) {
  // So many rows repay coding the probes again, and their sums stay in the last-level cache.
  constexpr Index kLeastBlock = 8192;
  // A task of this many scores ends within some tenths of a second.
  constexpr Index kMostScoresInTask = Index{1} << 27;
  constexpr Index kLeastBlocksForEachWorker = 2;
  const Verifier& verifier = probes.verifier();
  const Index least = std::max(kLeastBlock, kLeastSetsForEachMatch * std::min(k, gallery.rows()));
  const Index blocks = gallery.rows() / least;
  if (blocks < kLeastBlocksForEachWorker * worker_count(execution, gallery.rows()) ||
      probes.size() > kMostScoresInTask / least || probes.state().cohort_means.size() > 0) {
    Sets enrolled(verifier, probes.precision());
    enrolled.add(gallery, {}, {}, execution, warnings);
    return search(enrolled, probes, k, execution);
  }

  require_columns(gallery, verifier.columns());
  Matches matches = room_for_matches(probes.size(), k, gallery.rows());
  SharedMatches best(probes.size(), k);
  RowScreen screen(verifier);
  parallel_for(execution, blocks, [&](Index block, int worker) {
    const Index first = block * gallery.rows() / blocks;
    const Index count = (block + 1) * gallery.rows() / blocks - first;
    const Execution own = within_task(execution, worker, {"Searching", first, gallery.rows()});
    Sets enrolled(verifier, probes.precision());
    try {
      add_screened(enrolled, screen, gallery.slice(first, count), {}, {}, first, own);
    } catch (const InvalidRow& error) {
      throw error.at(first + error.row());
    }
    Matches found{.scores = Matrix(probes.size(), k), .indices = MatrixOf<Index>(probes.size(), k)};
    Sides(probes, enrolled, false).best_tangent_matches(0, best.floors(), found.scores, found.indices, own);
    best.add(found, first);
  });
  best.write(probes, matches);
  if (warnings) screen.warn(*warnings);
  return matches;
}

}  // namespace lingauss
