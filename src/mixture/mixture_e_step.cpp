#include "mixture/mixture_e_step.h"

#include <numbers>

#include "math/weights.h"

namespace lingauss {

void MixtureStatistics::merge(const MixtureStatistics& other) {
  rows += other.rows;
  log_likelihood += other.log_likelihood;
  clusters.resize(std::max(clusters.size(), other.clusters.size()));
  for (std::size_t k = 0; k < other.clusters.size(); ++k) clusters[k].merge(other.clusters[k]);
}

MixtureEStep::MixtureEStep(const ColumnTransform& coordinates, const MixtureFactors& mixture, Index rows)
    : rows_(rows) {
  for (Index k = 0; k < mixture.size(); ++k) {
    const Factors& factors = mixture.clusters[k];
    ColumnTransform whitening = coordinates;
    whitening.centre += factors.mean.cwiseQuotient(coordinates.weight);
    whitening.weight.array() /= factors.noise.array().sqrt();
    clusters_.push_back({std::log(mixture.weights[k]), std::move(whitening), factors.whitened_loadings(),
                         (2 * std::numbers::pi * factors.noise).array().log()});
  }
}

void MixtureEStep::add_tile(const Rows& rows, Index first_row, Workspaces& workspaces,
                            MixtureStatistics& sums) const {
  constexpr double kNegligible = 1e-100;  // Smaller weights lead to subnormal numbers, which are slow.
  const Index size = std::ssize(clusters_);
  // r_ik = pi_k p_k(y_i) / sum_l pi_l p_l(y_i)
  Matrix responsibilities(rows.rows(), size);
  for (Index k = 0; k < size; ++k) {
    const Cluster& cluster = clusters_[k];
    if (k == std::ssize(workspaces))
      workspaces.push_back(std::make_unique<LatentWorkspace>(*conditioners_[k]));
    LatentPosteriors& posteriors =
        workspaces[k]->condition(rows, first_row, cluster.whitening, PackedSolver::Want::moments);
    responsibilities.col(k) = posteriors.log_densities(cluster.log_noise).array() + cluster.log_weight;
  }
  sums.rows += static_cast<double>(rows.rows());
  sums.log_likelihood += normalize_logarithms(responsibilities).sum();
  sums.clusters.resize(size);
  for (Index k = 0; k < size; ++k) {
    const Vector weights = responsibilities.col(k).cwiseMax(kNegligible);
    sums.clusters[k].accumulate(workspaces[k]->posteriors, {weights.data(), std::size_t(weights.size())});
  }
}

void MixtureEStep::add(const Block& block, const Execution& execution) {
  require_columns(block.rows, clusters_[0].whitening.width);
  for (std::size_t k = conditioners_.size(); k < clusters_.size(); ++k)
    conditioners_.push_back(std::make_unique<Conditioner>(clusters_[k].loadings, Matrix(), rows_));
  const Conditioner& any = *conditioners_[0];
  const auto size = static_cast<double>(clusters_.size());
  const double bytes = any.tile_bytes() + 8 * static_cast<double>(any.columns() * packed_width(any.rank()));
  const int workers = useful_workers(block.rows, size * any.row_work(), size * bytes, execution);
  workspaces_.resize(std::max<std::size_t>(workspaces_.size(), workers));
  sums_.add_tiles(block.rows.rows(), any.tile_rows(), workers, execution,
                  [&](MixtureStatistics& sums, Index first, Index count, int worker) {
                    add_tile(block.rows.slice(first, count), block.first_row + first, workspaces_[worker],
                             sums);
                  });
}

}  // namespace lingauss
