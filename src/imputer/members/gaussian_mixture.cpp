#include "imputer/members/gaussian_mixture.h"

#include <array>

#include "linalg/products.h"

namespace lingauss {
namespace {

/// Added to each variance, in columns of variance 1. Where columns repeat, rounding in the precision matrix
/// is about 1e-16 over its square, which must stay well below 1.
constexpr double kDiagonalJitter = 1e-6;

struct ClusterSums {
  ScatterStatistics scatter;
  double squared_weights = 0;

  /// The mean of one row is that row, and with their covariance two rows can be told from theirs. So a
  /// cluster needs more, counted as (sum w)^2 / sum w^2.
  [[nodiscard]] bool has_enough_rows() const {
    constexpr double kLeastRows = 0.5;
    constexpr double kLeastEffectiveRows = 2.5;
    return scatter.weight >= kLeastRows &&
           scatter.weight * scatter.weight >= kLeastEffectiveRows * squared_weights;
  }
};

std::vector<ClusterSums> expected_sums(const MixturePrecisions& mixture, TruncatedEStep& e_step,
                                       const Vector& row_weights, const Execution& execution) {
  std::vector<ClusterSums> sums(mixture.log_scales.size());
  e_step.run(
      mixture,
      [&](Index k, std::span<const Index> rows, const ClusterPosteriors& tile, std::span<double> weights) {
        double squares = 0;
        for (std::size_t i = 0; i < rows.size(); ++i) {
          if (row_weights.size() > 0) weights[i] *= row_weights[rows[i]];
          squares += weights[i] * weights[i];
        }
        sums[k].squared_weights += squares;
        if (squares > 0) sums[k].scatter.accumulate(tile.centred(), weights);
      },
      execution);
  return sums;
}

void update_gaussians(ImputerMember& member, const std::vector<ClusterSums>& sums, TruncatedEStep& e_step,
                      const ShrinkageTarget& target) {
  const Index size = target.mean.size();
  const Index heaviest =
      std::ranges::max_element(sums, {}, [](const ClusterSums& own) { return own.scatter.weight; }) -
      sums.begin();
  std::vector<Index> numbers(sums.size(), -1);
  Index kept = 0;
  for (Index k = 0; k < std::ssize(sums); ++k) {
    if (k != heaviest && !sums[k].has_enough_rows()) continue;
    // C = (n S + shrinkage T) / (n + shrinkage)
    const double rows = sums[k].scatter.weight;
    const Vector move = sums[k].scatter.mean();
    Matrix covariance = sums[k].scatter.second_moment();
    for (Index a = 0; a < size; ++a) covariance.row(a) -= move[a] * move;
    covariance = (rows * covariance + member.shrinkage * target.covariance) / (rows + member.shrinkage);
    covariance.diagonal().array() += kDiagonalJitter;
    member.means.row(kept) = member.means.row(k) + move.transpose();
    member.covariances.middleRows(kept * size, size) = covariance;
    member.cluster_rows[kept] = rows;
    numbers[k] = kept++;
  }
  if (kept == std::ssize(sums)) return;
  member.means.conservativeResize(kept, size);
  member.covariances.conservativeResize(kept * size, size);
  member.cluster_rows.conservativeResize(kept);
  e_step.renumber(numbers, numbers[heaviest]);
}

}  // namespace

ShrinkageTarget shrinkage_target(const ImputerMember& low_rank) {
  Matrix covariance = gram(low_rank.loadings.transpose());
  covariance.diagonal().array() += low_rank.noise_variance.array() + kDiagonalJitter;
  return {low_rank.means.row(0), std::move(covariance)};
}

ImputerMember random_start(const BoundedRows& rows, const ShrinkageTarget& target, Index clusters,
                           double shrinkage, Random& random, ClusterLists& lists) {
  const Index height = rows.values.rows();
  const Index size = target.mean.size();
  ImputerMember member{0, 1, shrinkage, Vector::Ones(1), target.mean.transpose(), target.covariance};
  lists = ClusterLists::Zero(height, 1);
  if (clusters == 1) return member;
  const MixturePrecisions single(member);
  MixturePosteriors posteriors(size);
  Matrix filled(height, size);
  for (Index first = 0; first < height; first += MaskedTile::kMostRows) {
    const Index count = std::min(MaskedTile::kMostRows, height - first);
    posteriors.condition(single, rows, first, count, PackedSolver::Want::solution);
    filled.middleRows(first, count) = posteriors.cluster(0).centred().filled();
  }
  Matrix centres(clusters, size);
  for (auto centre : centres.rowwise()) centre = filled.row(static_cast<Index>(random() % height));
  // The clusters share a precision P, so the nearest to a filled row y has the highest y'Pc - c'Pc / 2.
  const Matrix weighted = multiply(centres, single.precisions[0]);
  const Matrix halves = weighted.cwiseProduct(centres).rowwise().sum().transpose() / 2;
  lists = TruncatedEStep::likeliest_of(multiply(filled, weighted.transpose()).rowwise() - halves.row(0));
  member.cluster_rows = Vector::Ones(clusters);
  member.means = centres.rowwise() + target.mean.transpose();
  member.covariances = target.covariance.replicate(clusters, 1);
  return member;
}

void take_em_steps(ImputerMember& member, TruncatedEStep& e_step, const ShrinkageTarget& target, int steps,
                   const Vector& row_weights, const Execution& execution) {
  // A lone Gaussian has settled when the columns' variances given the others move by less than this share.
  constexpr double kSettled = 0.01;
  // By the first of these the clusters have shapes of their own. Only a long fit repays the second.
  constexpr std::array kStepsOfSearch{2, 8};
  Vector last;
  for (int step = 0; step < steps; ++step) {
    const MixturePrecisions mixture(member);
    const bool is_fresh = row_weights.size() == 0;
    if (is_fresh && mixture.precisions.size() == 1) {
      const Vector now = mixture.precisions[0].diagonal();
      if (last.size() > 0 && (now.array() / last.array() - 1).square().mean() < kSettled * kSettled) return;
      last = now;
    } else if (is_fresh && std::ranges::count(kStepsOfSearch, step) > 0) {
      e_step.find_likeliest(mixture, execution);
    }
    update_gaussians(member, expected_sums(mixture, e_step, row_weights, execution), e_step, target);
  }
}

}  // namespace lingauss
