#include "imputer/members/truncated_e_step.h"

#include <numeric>

#include "base/parallel.h"
#include "math/weights.h"

namespace lingauss {
namespace {

/// A few steps do not bring a cluster back from this share of a row.
constexpr double kHopeless = 1e-4;

}  // namespace

ClusterLists TruncatedEStep::likeliest_of(const Matrix& scores) {
  constexpr Index kLikeliest = 3;
  ClusterLists lists(scores.rows(), std::min(kLikeliest, scores.cols()));
  std::vector<Index> order(scores.cols());
  for (Index i = 0; i < scores.rows(); ++i) {
    std::iota(order.begin(), order.end(), 0);
    std::ranges::partial_sort(order, order.begin() + lists.cols(), std::greater(),
                              [&](Index k) { return scores(i, k); });
    std::copy_n(order.begin(), lists.cols(), &lists(i, 0));
  }
  return lists;
}

void TruncatedEStep::find_likeliest(const MixturePrecisions& mixture, const Execution& execution) {
  lists_.setConstant(-1);
  for (Index first = 0; first < lists_.rows(); first += MaskedTile::kMostRows) {
    const Index count = std::min(MaskedTile::kMostRows, lists_.rows() - first);
    all_.condition(mixture, *rows_, first, count, PackedSolver::Want::solution);
    const ClusterLists found = likeliest_of(all_.responsibilities());
    for (Index i = 0; i < count; ++i) {
      for (Index a = 0; a < found.cols(); ++a) {
        if (a == 0 || all_.responsibilities()(i, found(i, a)) > kHopeless) lists_(first + i, a) = found(i, a);
      }
    }
    poll(execution);
  }
}

void TruncatedEStep::renumber(const std::vector<Index>& numbers, Index fallback) {
  for (auto row : lists_.rowwise()) {
    for (Index& k : row) k = k < 0 ? k : numbers[k];
    if (row.maxCoeff() < 0) row[0] = fallback;
  }
}

void TruncatedEStep::run(const MixturePrecisions& mixture, const Use& use, const Execution& execution) {
  // A block gives each cluster a few tiles' worth, and keeps the posteriors small.
  constexpr Index kMostBlockRows = 1024;
  const Index height = std::min(kMostBlockRows, 2 * MaskedTile::kMostRows * mixture.log_scales.size());
  for (Index first = 0; first < lists_.rows(); first += height) {
    run_block(mixture, first, std::min(height, lists_.rows() - first), use);
    poll(execution);
  }
}

void TruncatedEStep::run_block(const MixturePrecisions& mixture, Index first, Index count, const Use& use) {
  constexpr double kNegligibleShare = 1e-3;
  members_.resize(mixture.log_scales.size());
  for (std::vector<Index>& members : members_) members.clear();
  for (Index row = first; row < first + count; ++row) {
    for (const Index k : lists_.row(row)) {
      if (k >= 0) members_[k].push_back(row);
    }
  }
  const auto for_each_tile_of_members = [&](const auto& visit) {
    for (Index k = 0, tile = 0; k < std::ssize(members_); ++k) {
      for (std::span<const Index> left = members_[k]; !left.empty(); ++tile) {
        const auto chosen = left.first(std::min<std::size_t>(left.size(), MaskedTile::kMostRows));
        if (tile == std::ssize(tiles_)) tiles_.emplace_back();
        visit(k, chosen, tiles_[tile]);
        left = left.subspan(chosen.size());
      }
    }
  };
  const auto place_of = [&](Index row, Index k) {
    return std::find(&lists_(row, 0), &lists_(row, 0) + lists_.cols(), k) - &lists_(row, 0);
  };

  Matrix shares = Matrix::Constant(count, lists_.cols(), -HUGE_VAL);
  for_each_tile_of_members([&](Index k, std::span<const Index> chosen, ClusterPosteriors& tile) {
    tile.condition(mixture, k, *rows_, chosen, PackedSolver::Want::inverse, room_);
    for (Index i = 0; i < std::ssize(chosen); ++i)
      shares(chosen[i] - first, place_of(chosen[i], k)) = tile.log_share(i);
  });
  if (lists_.cols() > 1) normalize_logarithms(shares);
  for_each_tile_of_members([&](Index k, std::span<const Index> chosen, const ClusterPosteriors& tile) {
    double own[MaskedTile::kMostRows];
    for (Index i = 0; i < std::ssize(chosen); ++i) {
      const double share = lists_.cols() > 1 ? shares(chosen[i] - first, place_of(chosen[i], k)) : 1;
      own[i] = share < kNegligibleShare ? 0 : share;
    }
    use(k, chosen, tile, {own, chosen.size()});
  });
  if (lists_.cols() == 1) return;
  auto lists = lists_.middleRows(first, count);
  lists = (shares.array() < kHopeless).select(-1, lists);
}

}  // namespace lingauss
