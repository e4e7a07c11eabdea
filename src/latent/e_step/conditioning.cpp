#include "latent/e_step/conditioning.h"

#include <algorithm>

#include "base/checks.h"
#include "linalg/products.h"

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

MaskedGram systems_of(Matrix loadings, const Matrix& uncertainty, Index gappy_rows) {
  const Index rank = loadings.cols();
  require_memory(tile_bytes_for(loadings.rows(), rank), text("a model of rank ", rank),
                 "Use fewer components");
  Matrix terms = Matrix::Zero(uncertainty.rows(), triangle(rank) + rank);
  for (Index j = 0; j < terms.rows(); ++j) add_uncertainty(uncertainty, j, rank, terms.row(j).data());
  return {std::move(loadings), terms, gappy_rows};
}

}  // namespace

void add_uncertainty(const Matrix& uncertainty, Index j, Index rank, double* system) {
  const auto own = uncertainty.row(j % uncertainty.rows());
  Eigen::Map<Vector>(system, triangle(rank)) += own.head(triangle(rank));
  Eigen::Map<Vector>(system + triangle(rank), rank) -= own.segment(triangle(rank), rank);
}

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

void LatentPosteriors::condition(const MaskedTile& tile, PackedSolver::Want want, CensoredCells* censored) {
  const Conditioner& model = *conditioner_;
  const Index rank = model.rank();
  tile_ = &tile;
  censored_ = censored;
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
  if (censored_) censored_->add_uncertainty_to(systems_);
  solver_.solve(systems_.topRows(rows()), censored_ ? PackedSolver::Want::inverse : want,
                log_determinants_.data(), explained_.data());
  if (censored_) condition_on_limits(want);
  means = systems_.block(0, triangle(rank), rows(), rank);
}

void LatentPosteriors::condition_on_limits(PackedSolver::Want want) {
  const Index rank = conditioner_->rank();
  observed_means_ = systems_.block(0, triangle(rank), rows(), rank);
  censored_->propagate(systems_);
  for (Index i = 0; want == PackedSolver::Want::moments && i < rows(); ++i) {
    const auto mean = systems_.row(i).segment(triangle(rank), rank);
    for (Index a = 0; a < rank; ++a)
      systems_.row(i).segment(triangle(a), a + 1) += mean[a] * mean.head(a + 1);
  }
}

Vector LatentPosteriors::distances() {
  const auto latent = (censored_ ? observed_means_ : means_).topLeftCorner(rows(), conditioner_->rank());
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
  if (censored_) misfits -= 2 * censored_->log_probabilities();
  // Adding 0 turns the -0 of an empty row into 0.
  return misfits.array() / -2 + 0.0;
}

LatentPosteriors& LatentWorkspace::condition(const Cells& rows, Index first_row,
                                             const ColumnTransform& whitening, PackedSolver::Want want) {
  tile.load(rows.dense(), first_row, whitening);
  const bool has_limits = censored && censored->load(rows, first_row, whitening);
  posteriors.condition(tile, want, has_limits ? &*censored : nullptr);
  return posteriors;
}

}  // namespace lingauss
