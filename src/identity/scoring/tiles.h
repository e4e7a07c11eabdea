#pragma once

#include <tuple>

#include "identity/scoring/runs.h"
#include "identity/scoring/score_factors.h"
#include "identity/scoring/scorer.h"
#include "linalg/panel_product.h"

namespace lingauss {

/// The most rows of a tile. They share the cost of packing its columns.
inline constexpr Index kTileRows = 1024;

/// One thread's means of filling tiles of scores, each between a run of the first side and a run of the
/// second.
template <class T>
class TileFiller {
 public:
  /// A factor and a term for each row of a tile.
  struct Left {
    MatrixOf<T> factors;
    Eigen::Vector<T, Eigen::Dynamic> terms;
  };

  explicit TileFiller(const Scorer& scorer) : scorer_(scorer), evidence_(scorer.model) {}

  static std::vector<TileFiller> for_workers(const Scorer& scorer, int workers);
  static Index most_columns(const Scorer& scorer);
  /// Whether large tiles are a `PanelProduct`, whose columns are packed once for all the rows that come in
  /// turn.
  static bool has_panels(const Scorer& scorer);

  void fill(const Run& rows, const Run& columns, View<T> out, const std::optional<Bounds>& tails);
  /// Fills a row-major tile of this filler's own, which lasts until the next call.
  const T* fill(const Run& rows, const Run& columns, const std::optional<Bounds>& tails = std::nullopt);

  // The parts of a tile between two runs that each have one information. They last until the next tile.

  EvidenceForm<T>& joint(const Run& rows, const Run& columns) {
    return evidence_.form(*rows.information, *columns.information);
  }
  const Left& left(const Run& rows, const Run& columns);
  const T* right_terms(const Run& rows, const Run& columns);
  /// `fill`, with the rounding of `PanelProduct` whatever the tile's shape.
  const T* fill_by_panels(const Run& rows, const Run& columns);

 private:
  using Storage = Eigen::Vector<T, Eigen::Dynamic>;
  /// A run, and the information of the other side, on which its factors and terms depend.
  using Key = std::tuple<const Index*, Index, const Information*>;

  ScoreFactors<T> factors_of(const Run& rows, const Run& columns);
  void fill_pairs(const Run& rows, const Run& columns, View<T>& out);
  void multiply_panels(const Run& rows, const Run& columns, View<T> out, const std::optional<Bounds>& tails);
  Operand<T> right_factors(const Run& columns);

  const Scorer& scorer_;
  Evidence<T> evidence_;
  Left left_;
  Key left_key_;
  Storage right_;
  Storage right_terms_;
  Key right_terms_key_;
  PanelProduct<T> product_;
  Key product_key_;
  Storage tile_;
};

/// Calls `visit(filler, rows, columns, worker)` for each pair of runs.
template <class T, class Visit>
void for_each_score_tile(const Scorer& scorer, const Runs& rows, const Runs& columns,
                         const Execution& execution, const Visit& visit) {
  const Index tasks = rows.size() * columns.size();
  auto fillers = TileFiller<T>::for_workers(scorer, worker_count(execution, tasks));
  parallel_for(execution, tasks, [&](Index task, int worker) {
    // Neighbouring tasks write to different rows, so threads do not wait on the same fresh pages.
    visit(fillers[worker], rows[task % rows.size()], columns[task / rows.size()], worker);
    if (worker == 0) poll(execution, {"Scoring", task, tasks});
  });
}

}  // namespace lingauss
