#include "imputer/gaussian_mixture.h"

#include <numeric>
#include <utility>

#include "imputer/mixture_posteriors.h"
#include "linalg/products.h"
#include "math/weights.h"

namespace lingauss {
namespace {

/// Added to each variance, in columns of variance 1, so that a column that follows from others leaves a
/// precision matrix with some digits.
constexpr double kDiagonalJitter = 1e-9;

/// The E-step of truncated EM: a row is shared among its few likeliest clusters alone, and
/// only some steps look for those among all.
class TruncatedEStep {
 public:
  TruncatedEStep(const BoundedRows& rows, const Vector& row_weights)
      : rows_(&rows), row_weights_(&row_weights), all_(rows.values.cols()), room_(rows.values.cols()) {}

  /// After `run`: how many rows of equal weight would give a cluster's mean its precision, (sum w)^2 / sum
  /// w^2.
  [[nodiscard]] double effective_rows(Index cluster, double weight) const {
    return weight > 0 ? weight * weight / squared_weights_[cluster] : 0;
  }

  std::vector<ScatterStatistics> run(const MixturePrecisions& mixture, bool may_search,
                                     const Execution& execution) {
    constexpr Index kBlockRows = 1024;  // Gives each cluster a tile's worth, and keeps the posteriors small.
    const Index size = mixture.log_scales.size();
    const Index height = rows_->values.rows();
    // The clusters are numbered anew when one is dropped.
    if (std::exchange(clusters_, size) != size || may_search) find_likeliest(mixture, execution);
    std::vector<ScatterStatistics> sums(size);
    squared_weights_.setZero(size);
    for (Index first = 0; first < height; first += kBlockRows) {
      add_block(mixture, first, std::min(kBlockRows, height - first), sums);
      poll(execution);
    }
    return sums;
  }

 private:
  static constexpr Index kLikeliest = 4;

  void find_likeliest(const MixturePrecisions& mixture, const Execution& execution) {
    constexpr double kHopeless = 1e-7;  // A few steps do not bring a cluster back from this share.
    const Index height = rows_->values.rows();
    std::vector<Index> order(clusters_);
    std::iota(order.begin(), order.end(), 0);
    if (clusters_ <= kLikeliest) {
      likeliest_ = Eigen::Map<MatrixOf<Index>>(order.data(), 1, clusters_).replicate(height, 1);
      return;
    }
    likeliest_.resize(height, kLikeliest);
    for (Index first = 0; first < height; first += MaskedTile::kMostRows) {
      const Index count = std::min(MaskedTile::kMostRows, height - first);
      all_.condition(mixture, *rows_, first, count, PackedSolver::Want::solution);
      for (Index i = 0; i < count; ++i) {
        const double* shares = &all_.responsibilities()(i, 0);
        std::ranges::partial_sort(order, order.begin() + kLikeliest, std::greater(),
                                  [=](Index k) { return shares[k]; });
        for (Index a = 0; a < kLikeliest; ++a)
          likeliest_(first + i, a) = shares[order[a]] > kHopeless ? order[a] : -1;
      }
      poll(execution);
    }
  }

  void add_block(const MixturePrecisions& mixture, Index first, Index count,
                 std::vector<ScatterStatistics>& sums) {
    constexpr double kNegligibleShare = 1e-3;
    members_.resize(clusters_);
    for (std::vector<Index>& members : members_) members.clear();
    for (Index row = first; row < first + count; ++row) {
      for (const Index k : likeliest_.row(row)) {
        if (k >= 0) members_[k].push_back(row);
      }
    }
    const auto for_each_tile_of_members = [&](const auto& use) {
      for (Index k = 0, tile = 0; k < clusters_; ++k) {
        for (std::span<const Index> left = members_[k]; !left.empty(); ++tile) {
          const auto chosen = left.first(std::min<std::size_t>(left.size(), MaskedTile::kMostRows));
          if (tile == std::ssize(tiles_)) tiles_.emplace_back();
          use(k, chosen, tiles_[tile]);
          left = left.subspan(chosen.size());
        }
      }
    };
    const auto place_of = [&](Index row, Index k) {
      return std::find(&likeliest_(row, 0), &likeliest_(row, 0) + likeliest_.cols(), k) - &likeliest_(row, 0);
    };

    Matrix shares = Matrix::Constant(count, likeliest_.cols(), -HUGE_VAL);
    for_each_tile_of_members([&](Index k, std::span<const Index> chosen, ClusterPosteriors& tile) {
      tile.condition(mixture, k, *rows_, chosen, PackedSolver::Want::inverse, room_);
      for (Index i = 0; i < std::ssize(chosen); ++i)
        shares(chosen[i] - first, place_of(chosen[i], k)) = tile.log_share(i);
    });
    normalize_logarithms(shares);
    for_each_tile_of_members([&](Index k, std::span<const Index> chosen, const ClusterPosteriors& tile) {
      double weights[MaskedTile::kMostRows];
      double total = 0;
      for (Index i = 0; i < std::ssize(chosen); ++i) {
        const double share = shares(chosen[i] - first, place_of(chosen[i], k));
        total += weights[i] = share < kNegligibleShare
                                  ? 0
                                  : share * (row_weights_->size() > 0 ? (*row_weights_)[chosen[i]] : 1);
        squared_weights_[k] += weights[i] * weights[i];
      }
      if (total > 0) sums[k].accumulate(tile.centred(), {weights, chosen.size()});
    });
  }

  const BoundedRows* rows_;
  const Vector* row_weights_;
  MixturePosteriors all_;
  ClusterPosteriors::Room room_;
  Index clusters_ = 0;
  Vector squared_weights_;
  /// Each row's clusters, with -1 for none.
  MatrixOf<Index> likeliest_;
  /// Each cluster's rows in a block, and their posteriors.
  std::vector<std::vector<Index>> members_;
  std::vector<ClusterPosteriors> tiles_;
};

void update_gaussians(ImputerMember& member, const std::vector<ScatterStatistics>& sums,
                      const TruncatedEStep& e_step, const ShrinkageTarget& target) {
  constexpr double kLeastRows = 0.5;
  // The mean of one row is that row, and with their covariance two rows can be told from theirs.
  constexpr double kLeastEffectiveRows = 2.5;
  const Index size = target.mean.size();
  const Index heaviest = std::ranges::max_element(sums, {}, &ScatterStatistics::weight) - sums.begin();
  Index kept = 0;
  for (Index k = 0; k < std::ssize(sums); ++k) {
    const double rows = sums[k].weight;
    if (k != heaviest && (rows < kLeastRows || e_step.effective_rows(k, rows) < kLeastEffectiveRows))
      continue;
    // C = (n S + shrinkage T) / (n + shrinkage)
    const Vector move = sums[k].mean();
    Matrix covariance = sums[k].second_moment();
    for (Index a = 0; a < size; ++a) covariance.row(a) -= move[a] * move;
    covariance = (rows * covariance + member.shrinkage * target.covariance) / (rows + member.shrinkage);
    covariance.diagonal().array() += kDiagonalJitter;
    member.means.row(kept) = member.means.row(k) + move.transpose();
    member.covariances.middleRows(kept * size, size) = covariance;
    member.cluster_rows[kept++] = rows;
  }
  member.means.conservativeResize(kept, size);
  member.covariances.conservativeResize(kept * size, size);
  member.cluster_rows.conservativeResize(kept);
}

}  // namespace

ShrinkageTarget shrinkage_target(const ImputerMember& low_rank) {
  Matrix covariance = gram(low_rank.loadings.transpose());
  // A column that never varied has no noise in that model, and may yet vary.
  covariance.diagonal().array() +=
      (low_rank.noise_variance.array() > 0).select(low_rank.noise_variance, 1.0).array() + kDiagonalJitter;
  return {low_rank.means.row(0), std::move(covariance)};
}

ImputerMember random_start(const BoundedRows& rows, const ShrinkageTarget& target, Index clusters,
                           double shrinkage, Random& random) {
  const Index size = target.mean.size();
  ImputerMember member{0, 1, shrinkage, Vector::Ones(1), target.mean.transpose(), target.covariance};
  if (clusters == 1) return member;
  const MixturePrecisions single(member);
  MixturePosteriors posteriors(size);
  member.cluster_rows = Vector::Ones(clusters);
  member.means.resize(clusters, size);
  member.covariances = target.covariance.replicate(clusters, 1);
  for (Index k = 0; k < clusters; ++k) {
    posteriors.condition(single, rows, static_cast<Index>(random() % rows.values.rows()), 1,
                         PackedSolver::Want::solution);
    member.means.row(k) = target.mean.transpose() + posteriors.cluster(0).centred().filled();
  }
  return member;
}

void take_em_steps(ImputerMember& member, const BoundedRows& rows, const ShrinkageTarget& target, int steps,
                   const Vector& row_weights, const Execution& execution) {
  // A lone Gaussian has settled when no column's variance given the others moves by more than this share.
  constexpr double kSettled = 5e-3;
  TruncatedEStep e_step(rows, row_weights);
  Vector last;
  for (int step = 0, search = 0; step < steps; ++step) {
    const MixturePrecisions mixture(member);
    if (mixture.precisions.size() == 1) {
      const Vector now = mixture.precisions[0].diagonal();
      if (last.size() > 0 && (now.array() / last.array() - 1).abs().maxCoeff() < kSettled) return;
      last = now;
    }
    update_gaussians(member, e_step.run(mixture, step == search, execution), e_step, target);
    // The clusters move less and less, so the searches grow apart.
    if (step == search) search = 2 * search + 2;
  }
}

}  // namespace lingauss
