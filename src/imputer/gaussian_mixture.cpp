#include "imputer/gaussian_mixture.h"

#include <numeric>

#include "compute/decompositions.h"
#include "compute/products.h"
#include "compute/weights.h"

namespace lingauss {
namespace {

/// Added to each variance, in columns of variance 1, so that a column that follows from others leaves a
/// precision matrix with some digits.
constexpr double kDiagonalJitter = 1e-9;

std::vector<ScatterStatistics> expected_scatter(const ImputerMember& member, const BoundedRows& rows,
                                                const Vector& row_weights, MixturePosteriors& posteriors,
                                                const Execution& execution) {
  constexpr double kNegligibleShare = 1e-4;  // Leaving these out spares most of the sums.
  const MixturePrecisions mixture(member);
  std::vector<ScatterStatistics> sums(member.cluster_rows.size());
  Vector weights;
  for (Index first = 0; first < rows.values.rows(); first += MaskedTile::kMostRows) {
    const Index count = std::min(MaskedTile::kMostRows, rows.values.rows() - first);
    posteriors.condition(mixture, rows, first, count, PackedSolver::Want::inverse);
    for (Index k = 0; k < std::ssize(sums); ++k) {
      const auto shares = posteriors.responsibilities().col(k).array();
      weights = (shares < kNegligibleShare).select(0.0, shares);
      if (row_weights.size() > 0) weights.array() *= row_weights.segment(first, count).array();
      if (weights.sum() > 0) sums[k].accumulate(posteriors.cluster(k), {weights.data(), std::size_t(count)});
    }
    poll(execution);
  }
  return sums;
}

void update_gaussians(ImputerMember& member, const std::vector<ScatterStatistics>& sums,
                      const ShrinkageTarget& target) {
  constexpr double kLeastRows = 0.5;
  const Index size = target.mean.size();
  const double most_rows = std::ranges::max(sums, {}, &ScatterStatistics::weight).weight;
  Index kept = 0;
  for (Index k = 0; k < std::ssize(sums); ++k) {
    const double rows = sums[k].weight;
    if (rows < std::min(kLeastRows, most_rows)) continue;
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

MixturePrecisions::MixturePrecisions(const ImputerMember& member)
    : log_scales((member.cluster_rows / member.cluster_rows.sum()).array().log()) {
  const Index size = member.means.cols();
  std::vector<Index> columns(size);
  std::iota(columns.begin(), columns.end(), 0);
  for (Index k = 0; k < log_scales.size(); ++k) {
    centrings.push_back({size, columns, member.means.row(k), Vector::Ones(size)});
    log_scales[k] -=
        invert_positive_definite(precisions.emplace_back(member.covariances.middleRows(k * size, size))) / 2;
  }
}

void MixturePosteriors::condition(const MixturePrecisions& mixture, const BoundedRows& rows, Index first,
                                  Index count, PackedSolver::Want want) {
  const Index size = mixture.log_scales.size();
  mixture_ = &mixture;
  has_covariances_ = want != PackedSolver::Want::solution || rows.has_limits();
  clusters_.resize(std::max<std::size_t>(clusters_.size(), size));
  marginals_.resize(clusters_.size());
  responsibilities_.resize(count, size);
  std::ranges::fill(marginal_starts_, -1);
  for (Index k = 0; k < size; ++k) {
    GapPosteriors& cluster = clusters_[k];
    tile_.load(rows.values.middleRows(first, count), first, mixture.centrings[k]);
    cluster.condition(tile_, mixture.precisions[k], has_covariances_ ? PackedSolver::Want::inverse : want);
    marginals_[k].clear();
    for (Index i = 0; rows.has_limits() && i < count; ++i) {
      const std::span gaps = cluster.gaps().gaps(i);
      if (std::ranges::none_of(gaps, [&](int j) { return rows.is_censored(first + i, j); })) continue;
      marginal_starts_[i] = std::ssize(marginals_[k]);
      marginals_[k].resize(marginals_[k].size() + gaps.size());
      cluster.revise(i, [&](double* filled, double* covariance) {
        return censoring_.condition(rows, first + i, gaps, mixture.centrings[k].centre.data(), filled,
                                    covariance, &marginals_[k][marginal_starts_[i]]);
      });
    }
    responsibilities_.col(k) = mixture.log_scales[k] - cluster.misfits().array() / 2;
  }
  normalize_logarithms(responsibilities_);
}

TruncatedNormal MixturePosteriors::marginal(Index k, Index row, Index place) const {
  if (marginal_starts_[row] >= 0) return marginals_[k][marginal_starts_[row] + place];
  const GapSystems& systems = clusters_[k].gaps();
  const Index column = systems.gaps(row)[place];
  return {mixture_->centrings[k].centre[column] + clusters_[k].filled()(row, column),
          has_covariances_ ? std::sqrt(systems.inverse(row)[triangle(place) + place]) : 0};
}

ShrinkageTarget shrinkage_target(const ImputerMember& low_rank) {
  Matrix covariance = gram(low_rank.loadings.transpose());
  // A column that never varied has no noise in that model, and may yet vary.
  covariance.diagonal().array() +=
      (low_rank.noise_variance.array() > 0).select(low_rank.noise_variance, 1.0).array() + kDiagonalJitter;
  return {low_rank.means.row(0), std::move(covariance)};
}

ImputerMember random_start(const BoundedRows& rows, const ShrinkageTarget& target, Index clusters,
                           double shrinkage, Random& random, const Execution& execution) {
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
    member.means.row(k) = target.mean.transpose() + posteriors.cluster(0).filled();
  }
  poll(execution);
  return member;
}

void take_em_steps(ImputerMember& member, const BoundedRows& rows, const ShrinkageTarget& target, int steps,
                   const Vector& row_weights, const Execution& execution) {
  MixturePosteriors posteriors(target.mean.size());
  for (int step = 0; step < steps; ++step)
    update_gaussians(member, expected_scatter(member, rows, row_weights, posteriors, execution), target);
}

}  // namespace lingauss
