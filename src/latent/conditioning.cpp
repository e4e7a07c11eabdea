#include "latent/conditioning.h"

#include <algorithm>

#include "compute/checks.h"
#include "compute/products.h"

namespace lingauss {
namespace {

Index tile_rows_for(Index columns, Index rank) {
  constexpr Index kMostValues = Index{1} << 21;  // 16 MB for each thread.
  constexpr Index kLanes = 8;
  return std::clamp<Index>(kMostValues / (columns + packed_width(rank)) / kLanes * kLanes, kLanes,
                           MaskedTile::kMostRows);
}

double tile_bytes_for(Index columns, Index rank) {
  constexpr Index kSharedSystems = 20;  // The solver's lanes, and those that all rows share.
  const Index rows = tile_rows_for(columns, rank);
  return static_cast<double>(20 * rows * columns + 8 * (rows + kSharedSystems) * packed_width(rank));
}

/// E[(y - m - w'z)^2] has the terms z' cov(w) z, which enters M, and 2 z' cov(w, m), which enters -b.
MaskedGram systems_of(Matrix loadings, const Matrix& uncertainty, Index gappy_rows) {
  const Index rank = loadings.cols();
  require_memory(tile_bytes_for(loadings.rows(), rank), text("a model of rank ", rank),
                 "Use fewer components");
  Matrix terms;
  if (uncertainty.size() > 0) {
    terms = uncertainty.leftCols(triangle(rank) + rank);
    terms.rightCols(rank) *= -1;
  }
  return {std::move(loadings), terms, gappy_rows};
}

}  // namespace

Conditioner::Conditioner(Matrix whitened_loadings, const Matrix& uncertainty, Index gappy_rows)
    : systems(systems_of(std::move(whitened_loadings), uncertainty, gappy_rows)),
      complete_packed(systems.complete()) {
  double explained = 0;
  PackedSolver(rank()).solve(complete_packed, PackedSolver::Want::inverse, &complete_log_determinant,
                             &explained);
  complete_covariance = unpack_triangle(complete_packed.data(), rank());
}

Index Conditioner::tile_rows() const { return tile_rows_for(columns(), rank()); }

double Conditioner::tile_bytes() const { return tile_bytes_for(columns(), rank()); }

double Conditioner::row_work() const {
  constexpr double kCellOverhead = 20;
  constexpr double kRowOverhead = 500;
  const auto q = static_cast<double>(rank());
  return static_cast<double>(columns()) * (kCellOverhead + 2 * q + q * q / 4) + q * q * q + kRowOverhead;
}

LatentPosteriors::LatentPosteriors(const Conditioner& conditioner)
    : conditioner_(&conditioner),
      solver_(conditioner.rank()),
      sides_(conditioner.tile_rows(), conditioner.rank()),
      means_(Matrix::Ones(sides_.rows(), conditioner.rank() + 1)),
      systems_(sides_.rows(), packed_width(conditioner.rank())),
      log_determinants_(sides_.rows()),
      explained_(sides_.rows()) {}

void LatentPosteriors::condition(const MaskedTile& tile, PackedSolver::Want want) {
  const Conditioner& model = *conditioner_;
  const Index rank = model.rank();
  tile_ = &tile;
  auto sides = sides_.topRows(rows());
  auto means = means_.topLeftCorner(rows(), rank);
  // b = W'y
  gemm(1.0, tile.values(), model.loadings(), 0.0, sides);
  if (tile.complete()) {
    // E[z] = M^-1 b, with one M for all rows
    sides.rowwise() += model.complete_offset();
    gemm(1.0, sides, model.complete_covariance, 0.0, means);
    log_determinants_.setConstant(model.complete_log_determinant);
    for (Index i = 0; i < rows(); ++i) explained_[i] = sides.row(i).dot(means.row(i));
    return;
  }
  // M E[z] = b, with each row's own M
  model.systems.sum_observed(tile, lists_, systems_);
  systems_.block(0, triangle(rank), rows(), rank) += sides;
  solver_.solve(systems_.topRows(rows()), want, log_determinants_.data(), explained_.data());
  means = systems_.block(0, triangle(rank), rows(), rank);
}

Vector LatentPosteriors::distances() {
  const auto latent = means_.topLeftCorner(rows(), conditioner_->rank());
  residuals_ = tile_->values();
  gemm(-1.0, latent, conditioner_->loadings().transpose(), 1.0, residuals_);
  tile_->zero_gaps(residuals_);
  return residuals_.rowwise().squaredNorm() + latent.rowwise().squaredNorm();
}

Vector LatentPosteriors::log_densities(const Vector& log_noise) {
  // -2 log p(y) = y' C^-1 y + log |M| + sum log (2 pi Psi_j)
  Vector misfits = distances() + log_determinants();
  if (tile_->complete()) {
    misfits.array() += log_noise.sum();
  } else {
    residuals_.rowwise() = log_noise.transpose();
    tile_->zero_gaps(residuals_);
    misfits += residuals_.rowwise().sum();
  }
  // Adding 0 turns the -0 of an empty row into 0.
  return misfits.array() / -2 + 0.0;
}

}  // namespace lingauss
