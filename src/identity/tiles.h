#pragma once

#include <numeric>

#include "compute/panel_product.h"
#include "identity/scorer.h"

// Between sets of fixed sizes, a ratio is one inner product plus a term for each side. So the sets are
// sorted by size, and each tile of scores is one matrix product.

namespace lingauss {

/// One side's sets, in runs that are scored alike.
class Runs {
 public:
  static constexpr Index kIrregular = -1;

  struct Run {
    /// Of each set, or `kIrregular` for sets that have gaps.
    Index samples;
    std::span<const Index> sets;

    [[nodiscard]] bool is_contiguous() const { return sets.back() - sets.front() + 1 == std::ssize(sets); }
  };

  Runs(const SetSums& side, Index first, Index count, Index longest) : order_(count) {
    const auto samples = [&](Index set) { return side.lost_of(set) ? kIrregular : side.counts[set]; };
    std::iota(order_.begin(), order_.end(), first);
    if (!std::ranges::is_sorted(order_, {}, samples)) std::ranges::stable_sort(order_, {}, samples);
    for (auto begin = order_.begin(); begin != order_.end();) {
      const auto end = std::ranges::upper_bound(begin, order_.end(), samples(*begin), {}, samples);
      const Index most = samples(*begin) == kIrregular ? kLongestIrregular : longest;
      for (Index pieces = tile_count(end - begin, most); pieces > 0; --pieces) {
        const Index size = tile_count(end - begin, pieces);
        runs_.push_back({samples(*begin), {begin, begin + size}});
        begin += size;
      }
    }
  }
  Runs(const Runs&) = delete;

  [[nodiscard]] Index size() const { return std::ssize(runs_); }
  const Run& operator[](Index i) const { return runs_[i]; }

 private:
  static constexpr Index kLongestIrregular = 16;  // They are slow, and a task must end soon.

  std::vector<Index> order_;
  std::vector<Run> runs_;
};

/// One thread's means of filling tiles.
template <class T>
class TileFiller {
 public:
  explicit TileFiller(const Scorer& scorer) : scorer_(scorer), evidence_(scorer.model) {}

  T score(Index a, Index b) {
    if (scorer_.first.counts[a] == 0 || scorer_.second.counts[b] == 0) return 0;
    return static_cast<T>(scorer_.slope * evidence_.ratio(scorer_.first, a, scorer_.second, b) +
                          scorer_.offset);
  }

  /// Fills a row-major tile of this filler's own, which lasts until the next call.
  const T* fill(const Runs::Run& rows, const Runs::Run& columns) {
    fill(rows, columns, scratch(tile_, std::ssize(rows.sets), std::ssize(columns.sets)));
    return tile_.data();
  }

  void fill(const Runs::Run& rows, const Runs::Run& columns, View<T> out) {
    if (rows.samples <= 0 || columns.samples <= 0) {
      for (Index i = 0; i < out.rows(); ++i) {
        for (Index j = 0; j < out.cols(); ++j) out(i, j) = score(rows.sets[i], columns.sets[j]);
      }
      return;
    }
    const auto& weights = evidence_.weights(rows.samples + columns.samples);
    const auto& first = std::get<MatrixOf<T>>(scorer_.first.sums);
    const auto& second = std::get<MatrixOf<T>>(scorer_.second.sums);
    const auto own_term = [&](const SetSums& side, const MatrixOf<T>& sums, Index set) {
      return scorer_.slope * (evidence_.quadratic(weights, sums.row(set).data()) - side.evidence[set]);
    };

    const double constant = scorer_.offset - scorer_.slope * weights.log_growth / 2;
    auto left = scratch(left_, out.rows(), first.cols());
    auto row_terms = scratch(row_terms_, out.rows(), 1);
    for (Index i = 0; i < out.rows(); ++i) {
      left.row(i) =
          static_cast<T>(scorer_.slope) * first.row(rows.sets[i]).cwiseProduct(weights.c.transpose());
      row_terms(i, 0) = static_cast<T>(own_term(scorer_.first, first, rows.sets[i]) + constant);
    }
    const bool by_panels = std::min(out.rows(), out.cols()) >= kLeastPanelSide &&
                           out.cols() <= most_panel_columns(Index{sizeof(T)} * first.cols());
    const std::pair factor(columns.sets.data(), rows.samples);
    if (!by_panels || packed_ != factor) {
      auto column_terms = scratch(column_terms_, 1, out.cols());
      for (Index j = 0; j < out.cols(); ++j) {
        column_terms(0, j) = static_cast<T>(own_term(scorer_.second, second, columns.sets[j]));
      }
      const Operand<T> right = side_by_side(second, columns);
      if (!by_panels) {
        for (Index i = 0; i < out.rows(); ++i) out.row(i) = column_terms.array() + row_terms(i, 0);
        gemm(T{1}, left, right.transpose(), T{1}, out);
        return;
      }
      product_.pack(right, column_terms.data());
      packed_ = factor;
    }
    product_.multiply(left, row_terms.data(), out);
  }

 private:
  using Storage = Eigen::Vector<T, Eigen::Dynamic>;
  static constexpr Index kLeastPanelSide = 96;

  static Eigen::Map<MatrixOf<T>> scratch(Storage& storage, Index rows, Index columns) {
    if (storage.size() < rows * columns) storage.resize(rows * columns);
    return {storage.data(), rows, columns};
  }

  Operand<T> side_by_side(const MatrixOf<T>& sums, const Runs::Run& run) {
    const Index count = std::ssize(run.sets);
    if (run.is_contiguous()) return sums.middleRows(run.sets.front(), count);
    auto gathered = scratch(right_, count, sums.cols());
    for (Index j = 0; j < count; ++j) gathered.row(j) = sums.row(run.sets[j]);
    return gathered;
  }

  const Scorer& scorer_;
  Evidence<T> evidence_;
  Storage left_;
  Storage right_;
  Storage row_terms_;
  Storage column_terms_;
  Storage tile_;
  PanelProduct<T> product_;
  /// The run of columns that `product_` holds, and the rows' size on which their terms depend.
  std::pair<const Index*, Index> packed_;
};

/// Calls `visit(filler, rows, columns, worker)` for each tile of `count` sets of the first side.
template <class T, class Visit>
void for_each_score_tile(const Scorer& scorer, Index first_row, Index count, const Execution& execution,
                         const Visit& visit) {
  constexpr Index kTileSide = 1024;
  const Runs rows(scorer.first, first_row, count, kTileSide);
  const Index panel_columns = most_panel_columns(Index{sizeof(T)} * scorer.model.rank());
  const Runs columns(scorer.second, 0, scorer.second.size(), panel_columns > 0 ? panel_columns : kTileSide);
  const Index tasks = rows.size() * columns.size();
  std::vector<TileFiller<T>> fillers(worker_count(execution, tasks), TileFiller<T>(scorer));
  parallel_for(execution, tasks, [&](Index task, int worker) {
    // Neighbouring tasks write to different rows, so threads do not wait on the same fresh pages.
    visit(fillers[worker], rows[task % rows.size()], columns[task / rows.size()], worker);
    if (worker == 0) poll(execution, {"Scoring", task, tasks});
  });
}

}  // namespace lingauss
