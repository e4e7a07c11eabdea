#include <utility>

#include "identity/scoring/best_matches.h"
#include "identity/scoring/tiles.h"
#include "linalg/byte_screen.h"

// A search first screens each tile in 8-bit arithmetic, and computes only the scores that could still be
// among a probe's best. Where too many could, as at the start, it fills the whole tile. Both give a score the
// same bits, so the screen changes no result.

namespace lingauss {
namespace {

/// One thread's part of a search.
template <class T>
class Searcher {
 public:
  Searcher(const Scorer& scorer, Index first_probe, Index probes, Index k)
      : scorer_(scorer), first_probe_(first_probe), k_(k) {
    best_.reserve(probes);
    for (Index probe = first_probe; probe < first_probe + probes; ++probe)
      best_.emplace_back(k, scorer.floors.empty() ? scorer.floor : scorer.floors[probe]);
  }

  void search(TileFiller<T>& filler, const Run& probes, const Run& enrolled) {
    if (probes.is_empty() || enrolled.is_empty()) return;
    if (!repays_screening(probes, enrolled)) {
      for (const Run& columns : enrolled.split(TileFiller<T>::most_columns(scorer_)))
        offer_tile(filler.fill(probes, columns), probes, columns);
      return;
    }
    // The ratio weighs direction j by c_j. With sqrt(c_j) on each side, the codes' errors matter least.
    if (const Coded coded(probes.sets.data(), enrolled.information); std::exchange(coded_, coded) != coded) {
      screen_.set_left(filler.left(probes, enrolled).factors,
                       filler.joint(probes, enrolled).variances().cwiseSqrt());
    }
    constexpr Index kScreenedColumns =
        384;  // Their sums stay in the second-level cache until they are rescored.
    for (const Run& columns : enrolled.split(kScreenedColumns)) {
      if (!offer_survivors(filler, probes, columns))
        offer_tile(filler.fill_by_panels(probes, columns), probes, columns);
    }
  }

  std::vector<BestMatches>& best() { return best_; }

 private:
  /// Some probes, and the information of the other side, on which their codes depend.
  using Coded = std::pair<const Index*, const Information*>;

  [[nodiscard]] bool repays_screening(const Run& probes, const Run& enrolled) const {
    // Encoding a set takes about as long as the screen saves on this many probes.
    constexpr Index kLeastProbes = 16;
    return probes.information && enrolled.information && probes.size() >= kLeastProbes &&
           (scorer_.second.size() / k_ >= kLeastSetsForEachMatch ||
            (std::isfinite(scorer_.floor) && enrolled.size() >= kLeastSetsForEachMatch)) &&
           ByteScreen<T>::serves(scorer_.model.rank());
  }

  BestMatches& best_of(Index probe) { return best_[probe - first_probe_]; }

  void offer_tile(const T* scores, const Run& probes, const Run& columns) {
    for (const Index probe : probes.sets) {
      best_of(probe).offer(scores, columns.sets);
      scores += columns.size();
    }
  }

  /// False, with nothing offered, if so many pairs pass the screen that the whole tile is quicker.
  bool offer_survivors(TileFiller<T>& filler, const Run& probes, const Run& columns) {
    // A score on its own takes about 20 times as long as in a tile.
    constexpr Index kPairsForEachSurvivor = 32;
    const auto& [factors, left_terms] = filler.left(probes, columns);
    const T* right_terms = filler.right_terms(probes, columns);
    for (Index i = 0; i < probes.size(); ++i)
      screen_.set_floor(i, left_terms[i], best_of(probes.sets[i]).floor());
    sums_.clear();
    for (const Index set : columns.sets) sums_.push_back(scorer_.second.sum<T>(set));
    if (!screen_.find_survivors(sums_, right_terms, probes.size() * columns.size() / kPairsForEachSurvivor))
      return false;

    entries_.clear();
    for (const auto [i, j] : screen_.survivors())
      entries_.push_back({&factors(i, 0), sums_[j], right_terms[j] + left_terms[i]});
    PanelProduct<T>::add_products(entries_, factors.cols());
    for (std::size_t n = 0; n < entries_.size(); ++n) {
      const auto [i, j] = screen_.survivors()[n];
      best_of(probes.sets[i]).offer(entries_[n].value, columns.sets[j]);
    }
    return true;
  }

  const Scorer& scorer_;
  Index first_probe_;
  Index k_;
  std::vector<BestMatches> best_;
  ByteScreen<T> screen_;
  Coded coded_;
  std::vector<const T*> sums_;
  std::vector<typename PanelProduct<T>::Entry> entries_;
};

template <class T>
void search_band(const Scorer& scorer, Index first_probe, View<double> scores, View<Index> indices,
                 const Execution& execution) {
  // A task prepares its probes once for this many sets, and ends within some hundredths of a second.
  constexpr Index kMostSetsInTask = 16384;
  constexpr Index kTasksForEachWorker = 4;
  constexpr Index kListsInTask = 1024;
  const Index count = scores.rows();
  const Index even_share =
      scorer.second.size() / (kTasksForEachWorker * worker_count(execution, scorer.second.size()));
  const Runs probes(scorer.first, first_probe, count, kTileRows);
  const Runs enrolled(scorer.second, 0, scorer.second.size(),
                      std::clamp(even_share, TileFiller<T>::most_columns(scorer), kMostSetsInTask));
  std::vector searchers(worker_count(execution, probes.size() * enrolled.size()),
                        Searcher<T>(scorer, first_probe, count, scores.cols()));
  for_each_score_tile<T>(scorer, probes, enrolled, execution,
                         [&](TileFiller<T>& filler, const Run& rows, const Run& columns, int worker) {
                           searchers[worker].search(filler, rows, columns);
                         });

  for_each_tile(execution, count, kListsInTask, [&](Index first, Index size, int) {
    for (Index i = first; i < first + size; ++i) {
      BestMatches& best = searchers[0].best()[i];
      for (Searcher<T>& other : std::span(searchers).subspan(1)) best.merge(other.best()[i]);
      for (Index j = 0; const auto [score, index] : best.sorted()) {
        scores(i, j) = scorer.tails ? softened(score, *scorer.tails) : score;
        if (scorer.first.is_empty(first_probe + i)) scores(i, j) = 0;
        indices(i, j++) = index;
      }
    }
  });
}

}  // namespace

void Scorer::best_matches(Index first_row, View<double> scores, View<Index> indices,
                          const Execution& execution) const {
  if (scores.size() == 0) return;
  // Each worker keeps its own lists, for as many probes at a time as this allows.
  const Index band = std::max<Index>(1, kMatchesInMemory / scores.cols());
  for (Index begin = 0; begin < scores.rows(); begin += band) {
    const Index count = std::min(band, scores.rows() - begin);
    std::visit(
        [&]<class T>(const MatrixOf<T>&) {
          search_band<T>(*this, first_row + begin, scores.middleRows(begin, count),
                         indices.middleRows(begin, count), execution);
        },
        first.sums());
  }
}

}  // namespace lingauss
