#pragma once

#include <optional>

#include "latent/e_step/censored_cells.h"
#include "table/masked_sums.h"

// The posterior of z given a row's observed cells, in coordinates where the model's mean is 0 and its noise
// is 1.
// With w_j the loadings of column j there, and sums over the observed columns,
//
//     M = I + sum w_j w_j'      b = sum w_j y_j      z | y ~ N(M^-1 b, M^-1).

namespace lingauss {

/// Adds column j's share of a model's uncertainty to a packed system. E[(y - m - w'z)^2] has the terms
/// z' cov(w) z, which enters M, and 2 z' cov(w, m), which enters -b.
void add_uncertainty(const Matrix& uncertainty, Index j, Index rank, double* system);

/// A model, made ready to be conditioned on rows.
struct Conditioner {
  /// `whitened_loadings` is d x q. `uncertainty` is empty or as in `LowRankGaussian::Parameters`; with it, M
  /// and b are their expectations over the loadings and the mean. `gappy_rows` is about how many rows with
  /// gaps are to come.
  Conditioner(Matrix whitened_loadings, const Matrix& uncertainty, Index gappy_rows);

  [[nodiscard]] const Matrix& loadings() const { return systems.vectors(); }
  [[nodiscard]] Index columns() const { return loadings().rows(); }
  [[nodiscard]] Index rank() const { return loadings().cols(); }
  /// What the uncertainty adds to a complete row's b.
  [[nodiscard]] auto complete_offset() const { return systems.complete().segment(triangle(rank()), rank()); }

  [[nodiscard]] Index tile_rows() const;
  /// About what a tile takes in memory, and a row in multiply-adds.
  [[nodiscard]] double tile_bytes() const;
  [[nodiscard]] double row_work() const;

  /// Gives M for any observed columns.
  MaskedGram systems;
  /// For a complete row: M^-1, packed and whole, and log |M|.
  Matrix complete_packed;
  Matrix complete_covariance;
  double complete_log_determinant = 0;
};

/// The first phase of the E-step: the posterior of z for each row of a tile. Each thread has its own.
class LatentPosteriors {
 public:
  explicit LatentPosteriors(const Conditioner& conditioner);

  /// The tile, and its censored cells if there are any, must stay as they are while the results are in use.
  void condition(const MaskedTile& tile, PackedSolver::Want want, CensoredCells* censored = nullptr);

  /// Null where the tile has none.
  [[nodiscard]] CensoredCells* censored() const { return censored_; }

  [[nodiscard]] const MaskedTile& tile() const { return *tile_; }
  [[nodiscard]] Index rows() const { return tile_->rows(); }

  /// n x (q + 1): each row's [E[z], 1].
  [[nodiscard]] auto means() const { return means_.topRows(rows()); }
  /// The packed M^-1 of a row, if the inverse was wanted or the tile is complete.
  [[nodiscard]] const double* covariance(Index row) const {
    return tile_->complete() ? conditioner_->complete_packed.data() : &systems_(row, 0);
  }
  /// Each row's packed E[[z; 1][z; 1]'], if the moments were wanted and the tile has gaps.
  [[nodiscard]] Matrix& moments() { return systems_; }

  // The next three are of the observed cells alone.

  /// log |M|
  [[nodiscard]] auto log_determinants() const { return log_determinants_.head(rows()); }
  /// b' M^-1 b
  [[nodiscard]] auto explained() const { return explained_.head(rows()); }

  /// y' C^-1 y of each row, as |y - W z|^2 + |z|^2. Unlike y'y - b' M^-1 b this does not cancel when the
  /// noise is small.
  Vector distances();

  /// The log density of each row's observed cells and limits, given log (2 pi Psi_j) for each column.
  Vector log_densities(const Vector& log_noise);

 private:
  void condition_on_limits(PackedSolver::Want want);

  const Conditioner* conditioner_;
  const MaskedTile* tile_ = nullptr;
  CensoredCells* censored_ = nullptr;
  PackedSolver solver_;
  ColumnLists lists_;
  Matrix sides_;
  Matrix means_;
  /// E[z] before the limits, where there are any.
  Matrix observed_means_;
  Matrix systems_;
  Matrix residuals_;
  Vector log_determinants_;
  Vector explained_;
};

/// One thread's room to condition a model on dense rows.
struct LatentWorkspace {
  /// Without `censoring`, a censored cell is an ordinary gap.
  explicit LatentWorkspace(const Conditioner& conditioner, std::optional<Censoring> censoring = std::nullopt)
      : tile(conditioner.tile_rows(), conditioner.columns()), posteriors(conditioner) {
    if (censoring) censored.emplace(conditioner.loadings(), *censoring);
  }

  LatentPosteriors& condition(const Cells& rows, Index first_row, const ColumnTransform& whitening,
                              PackedSolver::Want want);

  MaskedTile tile;
  LatentPosteriors posteriors;
  std::optional<CensoredCells> censored;
};

}  // namespace lingauss
