#include "imputer/members/gaussian_mixture.h"

#include <utility>

#include "linalg/products.h"

namespace lingauss {
namespace {

/// Added to each variance, in columns of variance 1. Where columns repeat, rounding in the precision matrix
/// is about 1e-16 over its square, which must stay well below 1.
constexpr double kDiagonalJitter = 1e-6;

/// The mean of one row is that row, and with their covariance two rows can be told from theirs. So a cluster
/// needs more, counted as (sum w)^2 / sum w^2.
bool has_enough_rows(const ClusterSums& sums) {
  constexpr double kLeastRows = 0.5;
  constexpr double kLeastEffectiveRows = 2.5;
  return sums.weight >= kLeastRows && sums.weight * sums.weight >= kLeastEffectiveRows * sums.squared_weights;
}

void update_gaussians(ImputerMember& member, std::span<const ClusterSums> sums, TruncatedEStep& e_step,
                      const ShrinkageTarget& target) {
  const Index size = target.mean.size();
  const Index heaviest = std::ranges::max_element(sums, {}, &ClusterSums::weight) - sums.begin();
  std::vector<Index> numbers(sums.size(), -1);
  Index kept = 0;
  for (Index k = 0; k < std::ssize(sums); ++k) {
    if (k != heaviest && !has_enough_rows(sums[k])) continue;
    // C = (n S + shrinkage T) / (n + shrinkage)
    const double rows = sums[k].weight;
    const double scale = 1 / (rows + member.shrinkage);
    const auto total = sums[k].moments.row(size).head(size);
    auto covariance = member.covariances.middleRows(kept * size, size);
    for (Index a = 0; a < size; ++a) {
      covariance.row(a).head(a + 1) =
          scale * (sums[k].moments.row(a).head(a + 1) - total[a] / rows * total.head(a + 1) +
                   member.shrinkage * target.covariance.row(a).head(a + 1));
    }
    covariance.diagonal().array() += kDiagonalJitter;
    mirror_lower(covariance);
    member.means.row(kept) = member.means.row(k) + total / rows;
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

StartingRows::StartingRows(const GappyRows& rows, const ShrinkageTarget& target)
    : filled(rows.rows(), rows.cols()) {
  const MixturePrecisions single(target.as_member(0));
  ClusterPosteriors posteriors(single, rows);
  posteriors.for_each(0, rows.order(), ClusterPosteriors::Want::means, [&] {
    filled(posteriors.chosen(), Eigen::all) = posteriors.filled().leftCols(rows.cols());
  });
  slopes = multiply(filled, single.precision(0));
}

ImputerMember random_start(const StartingRows& rows, Index height, const ShrinkageTarget& target,
                           Index clusters, double shrinkage, Random& random, ClusterLists& lists) {
  std::vector<Index> drawn(clusters);
  for (Index& row : drawn) row = static_cast<Index>(random() % height);
  const Matrix centres = rows.filled(drawn, Eigen::all);
  // The clusters share a precision P, so the nearest to a filled row y has the highest y'Pc - c'Pc / 2.
  const Matrix weighted = rows.slopes(drawn, Eigen::all);
  const Matrix halves = weighted.cwiseProduct(centres).rowwise().sum().transpose() / 2;
  lists = TruncatedEStep::likeliest_of(multiply(rows.filled.topRows(height), weighted.transpose()).rowwise() -
                                       halves.row(0));
  return {0,
          1,
          shrinkage,
          Vector::Ones(clusters),
          centres.rowwise() + target.mean.transpose(),
          target.covariance.replicate(clusters, 1)};
}

MixtureEm::MixtureEm(ImputerMember& member, const ShrinkageTarget& target, const GappyRows& rows,
                     ClusterLists lists, Vector weights)
    : member_(&member),
      target_(&target),
      precisions_(member.means.rows(), member.means.cols()),
      e_step_(precisions_, rows, std::move(lists), std::move(weights)) {}

const MixturePrecisions& MixtureEm::precisions() {
  if (std::exchange(is_stale_, false)) precisions_.update(*member_);
  return precisions_;
}

TruncatedEStep& MixtureEm::e_step() {
  precisions();
  return e_step_;
}

void MixtureEm::step(const Execution& execution) {
  update_gaussians(*member_, e_step().run(execution), e_step_, *target_);
  is_stale_ = true;
}

}  // namespace lingauss
