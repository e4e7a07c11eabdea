#include "latent/e_step/scatter_e_step.h"

#include "linalg/products.h"

namespace lingauss {

void GapPosteriors::condition(const MaskedTile& tile, const Matrix& precision, PackedSolver::Want want) {
  filled_ = tile.values();
  sides_.resize(tile.rows(), tile.cols());
  misfits_.resize(tile.rows());
  // With 0 in the gaps, (P y)_m = P_mo y_o.
  gemm(-1.0, filled_, precision, 0.0, sides_);
  systems_.solve(tile, precision, sides_, want);
  for (Index i = 0; i < tile.rows(); ++i) {
    // C_oo^-1 = P_oo - P_om P_mm^-1 P_mo
    misfits_[i] = systems_.log_determinant(i) - filled_.row(i).dot(sides_.row(i)) - systems_.explained(i);
    const std::span gaps = systems_.gaps(i);
    for (std::size_t k = 0; k < gaps.size(); ++k) filled_(i, gaps[k]) = systems_.solution(i)[k];
  }
}

void ScatterStatistics::accumulate(const GapPosteriors& posteriors) {
  const Matrix& filled = posteriors.filled();
  if (sum.size() == 0) {
    sum = Vector::Zero(filled.cols());
    filled_scatter = gap_covariance = Matrix::Zero(filled.cols(), filled.cols());
  }
  for (Index i = 0; i < filled.rows(); ++i) {
    ++weight;
    misfit += posteriors.misfits()[i];
    sum += filled.row(i);
    if (!posteriors.gaps().gaps(i).empty()) posteriors.gaps().add_inverse(i, gap_covariance);
  }
  add_gram(filled, filled_scatter);
}

Matrix ScatterStatistics::second_moment() const {
  Matrix moment = (filled_scatter + gap_covariance) / weight;
  mirror_lower(moment);
  return moment;
}

void ScatterStatistics::merge(const ScatterStatistics& other) {
  weight += other.weight;
  misfit += other.misfit;
  add_part(sum, other.sum);
  add_part(filled_scatter, other.filled_scatter);
  add_part(gap_covariance, other.gap_covariance);
}

void ScatterEStep::add(const Block& block, const Execution& execution) {
  require_columns(block.rows, centring_.width);
  constexpr double kRowOverhead = 1000;
  const auto cells = static_cast<double>(precision_.size());
  const int workers = useful_workers(block.rows, 2 * cells + kRowOverhead, 16 * cells, execution);
  workspaces_.resize(std::max<std::size_t>(workspaces_.size(), workers));
  const auto add_tile = [&](ScatterStatistics& sums, Index first, Index count, int worker) {
    auto& own = workspaces_[worker];
    if (!own) own = std::make_unique<Workspace>(Workspace{{MaskedTile::kMostRows, centring_.size()}, {}});
    own->tile.load(block.rows.slice(first, count), block.first_row + first, centring_);
    own->posteriors.condition(own->tile, precision_, PackedSolver::Want::inverse);
    sums.accumulate(own->posteriors);
  };
  sums_.add_tiles(block.rows.rows(), MaskedTile::kMostRows, workers, execution, add_tile);
}

}  // namespace lingauss
