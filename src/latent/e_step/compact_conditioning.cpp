#include "latent/e_step/compact_conditioning.h"

#include "latent/e_step/conditioning.h"

namespace lingauss {

CompactConditioner::CompactConditioner(const Matrix& whitened_loadings, const Matrix& uncertainty)
    : rank(whitened_loadings.cols()),
      loadings(Matrix::Zero(whitened_loadings.rows(), whole_lines(rank + 1))) {
  loadings.leftCols(rank) = whitened_loadings;
  if (uncertainty.size() == 0) return;
  uncertainty_terms = Matrix::Zero(loadings.rows(), packed_width(rank));
  for (Index j = 0; j < loadings.rows(); ++j) add_uncertainty(uncertainty, j, rank, &uncertainty_terms(j, 0));
}

CompactPosteriors::CompactPosteriors(const CompactConditioner& model, const Cells& rows, Index first_row,
                                     const ColumnTransform& whitening, PackedSolver::Want want)
    : model_(&model),
      tile_(CompactTile::of(rows, first_row, whitening)),
      means_(Matrix::Zero(rows.rows(), model.loadings.cols())),
      systems_(tile_->systems(model.loadings, model.rank)),
      log_determinants_(rows.rows()),
      explained_(rows.rows()) {
  const Index rank = model.rank;
  if (model.uncertainty_terms.size() > 0) tile_->add_by_row(model.uncertainty_terms, systems_);
  PackedSolver(rank).solve(systems_, want, log_determinants_.data(), explained_.data());
  means_.leftCols(rank + 1) = systems_.middleCols(triangle(rank), rank + 1);
}

Vector CompactPosteriors::distances() const {
  return tile_->residual_squares(means_, model_->loadings) +
         means_.leftCols(model_->rank).rowwise().squaredNorm();
}

Vector CompactPosteriors::log_densities(const Vector& log_noise) const {
  Matrix sums = Matrix::Zero(rows(), kLineValues);
  tile_->add_by_row(padded_to_lines(log_noise), sums);
  // Adding 0 turns the -0 of an empty row into 0.
  return (distances() + log_determinants_ + sums.col(0)).array() / -2 + 0.0;
}

}  // namespace lingauss
