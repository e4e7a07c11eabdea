#include "latent/e_step.h"

#include "compute/products.h"

namespace lingauss {
namespace {

/// The packed sum of E[uu'] = E[u] E[u]' + cov(z), for rows of this total weight that share cov(z).
Vector packed_moments(const Matrix& mean_moments, double weight, const double* covariance) {
  const Index rank = mean_moments.rows() - 1;
  Vector packed = Vector::Zero(packed_width(rank));
  pack_triangle(mean_moments, packed.data());
  packed.head(triangle(rank)) += weight * Eigen::Map<const Vector>(covariance, triangle(rank));
  return packed;
}

}  // namespace

void LatentStatistics::accumulate(LatentPosteriors& posteriors, std::span<const double> weights) {
  const MaskedTile& tile = posteriors.tile();
  const Index rank = posteriors.means().cols() - 1;
  if (squares.size() == 0) {
    squares = Vector::Zero(tile.cols());
    cross = Matrix::Zero(rank + 1, tile.cols());
    mean_moments = Matrix::Zero(rank + 1, rank + 1);
    complete_moments = gappy_moments = Vector::Zero(packed_width(rank));
  }
  Matrix weighted = posteriors.means();
  for (Index i = 0; i < std::ssize(weights); ++i) {
    weighted.row(i) *= weights[i];
    if (!tile.complete()) posteriors.moments().row(i) *= weights[i];
  }
  // s_j += y_j^2      c_j += E[u] y_j
  tile.add_squares(weights, squares);
  gemm(1.0, weighted.transpose(), tile.values(), 1.0, cross);
  // A_j += E[uu']
  const Matrix outer = multiply(weighted.transpose(), posteriors.means());
  mean_moments += outer;
  if (tile.complete()) {
    complete_moments += packed_moments(outer, outer(rank, rank), posteriors.covariance(0));
  } else {
    if (column_moments.size() == 0) column_moments = Matrix::Zero(tile.cols(), packed_width(rank));
    add_by_observed_column(tile, posteriors.moments(), gappy_moments, column_moments);
  }
}

Matrix LatentStatistics::moments() const {
  const Vector packed = complete_moments + gappy_moments;
  return unpack_triangle(packed.data(), cross.rows());
}

Matrix LatentStatistics::normal_matrices() const {
  const Index used = triangle(cross.rows());
  Matrix normal = Matrix::Zero(std::max<Index>(column_moments.rows(), 1), packed_width(cross.rows()));
  normal.leftCols(used).rowwise() = complete_moments.head(used).transpose();
  if (column_moments.size() > 0) normal.leftCols(used) += column_moments.leftCols(used);
  return normal;
}

void LatentStatistics::merge(const LatentStatistics& other) {
  misfit += other.misfit;
  add_part(squares, other.squares);
  add_part(cross, other.cross);
  add_part(mean_moments, other.mean_moments);
  add_part(complete_moments, other.complete_moments);
  add_part(gappy_moments, other.gappy_moments);
  add_part(column_moments, other.column_moments);
}

void LatentStatistics::exchange(Wire& wire) {
  wire(misfit, squares, cross, mean_moments, complete_moments, gappy_moments, column_moments);
}

LatentStatistics statistics_of_moments(const Conditioner& model, double rows, const Vector& mean,
                                       const Matrix& second_moment) {
  const Index rank = model.rank();
  const Index size = model.columns();
  // With v = [y; 1], both b = B'v and E[u] = G'v are linear, so all their sums come from V = sum vv'.
  Matrix moments(size + 1, size + 1);
  moments.topLeftCorner(size, size) = second_moment;
  moments.col(size).head(size) = mean;
  moments.row(size).head(size) = mean;
  moments(size, size) = 1;
  moments *= rows;
  Matrix sides(size + 1, rank);
  sides.topRows(size) = model.loadings();
  sides.row(size) = model.complete_offset();
  Matrix gain = Matrix::Zero(size + 1, rank + 1);
  gemm(1.0, sides, model.complete_covariance, 0.0, gain.leftCols(rank));
  gain(size, rank) = 1;

  const Matrix product = multiply(gain.transpose(), moments);
  LatentStatistics sums;
  sums.squares = moments.diagonal().head(size);
  sums.cross = product.leftCols(size);
  sums.mean_moments = multiply(product, gain);
  sums.complete_moments = packed_moments(sums.mean_moments, rows, model.complete_packed.data());
  sums.gappy_moments = Vector::Zero(packed_width(rank));
  // log |M| + y'y - b' E[z]
  sums.misfit = rows * model.complete_log_determinant + sums.squares.sum() -
                product.topRows(rank).cwiseProduct(sides.transpose()).sum();
  return sums;
}

bool noise_is_faint(const Matrix& whitened_loadings) {
  constexpr double kMostSignalOverNoise = 1e4;
  return whitened_loadings.squaredNorm() >
         kMostSignalOverNoise * static_cast<double>(whitened_loadings.rows());
}

LatentEStep::LatentEStep(ColumnTransform whitening, Matrix loadings, Matrix uncertainty, Index gappy_rows)
    : whitening_(std::move(whitening)),
      loadings_(std::move(loadings)),
      uncertainty_(std::move(uncertainty)),
      gappy_rows_(gappy_rows) {}

void LatentEStep::add(const Block& block, const Execution& execution) {
  require_columns(block.rows, whitening_.width);
  if (!conditioner_) conditioner_ = std::make_unique<Conditioner>(loadings_, uncertainty_, gappy_rows_);
  const bool by_residuals = uses_residuals();
  const Index rank = loadings_.cols();
  const Index column_values = rank + 2 + (gappy_rows_ > 0 ? packed_width(rank) : 0);
  const double bytes =
      conditioner_->tile_bytes() + 8 * static_cast<double>(whitening_.size() * column_values);
  const int workers = useful_workers(block.rows, conditioner_->row_work(), bytes, execution);
  workspaces_.resize(std::max<std::size_t>(workspaces_.size(), workers));
  const auto add_tile = [&](LatentStatistics& sums, Index first, Index count, int worker) {
    auto& own = workspaces_[worker];
    if (!own) own = std::make_unique<LatentWorkspace>(*conditioner_);
    LatentPosteriors& posteriors = own->condition(block.rows.slice(first, count), block.first_row + first,
                                                  whitening_, PackedSolver::Want::moments);
    if (gappy_rows_ == 0 && !own->tile.complete())
      fail("the data changed while it was being read: it had no gaps at first");
    sums.accumulate(posteriors);
    // Otherwise y' C^-1 y = y'y - b' M^-1 b, and `take` adds the y'y.
    sums.misfit += posteriors.log_determinants().sum() +
                   (by_residuals ? posteriors.distances().sum() : -posteriors.explained().sum());
  };
  sums_.add_tiles(block.rows.rows(), conditioner_->tile_rows(), workers, execution, add_tile);
}

LatentStatistics LatentEStep::take() {
  LatentStatistics sums = std::move(sums_.total());
  if (!uses_residuals()) sums.misfit += sums.squares.sum();
  return sums;
}

}  // namespace lingauss
