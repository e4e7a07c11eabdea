#include "latent/expectation.h"

#include "compute/decompositions.h"
#include "compute/products.h"

namespace lingauss {

Matrix Expectations::moments() const {
  const Vector record = complete_moments + gappy_moments;
  return unpack_triangle(record.data(), cross.rows());
}

Matrix Expectations::normal_matrices() const {
  const Index used = triangle(cross.rows());
  Matrix normal = Matrix::Zero(std::max<Index>(column_moments.rows(), 1), record_width(cross.rows()));
  normal.leftCols(used).rowwise() = complete_moments.head(used).transpose();
  if (column_moments.size() > 0) normal.leftCols(used) += column_moments.leftCols(used);
  return normal;
}

void Expectations::merge(const Expectations& other) {
  misfit += other.misfit;
  add_part(squares, other.squares);
  add_part(cross, other.cross);
  add_part(mean_moments, other.mean_moments);
  add_part(complete_moments, other.complete_moments);
  add_part(gappy_moments, other.gappy_moments);
  add_part(column_moments, other.column_moments);
}

void Expectations::exchange(Wire& wire) {
  wire(misfit, squares, cross, mean_moments, complete_moments, gappy_moments, column_moments);
}

ExpectationPass::ExpectationPass(ColumnFrame frame, Matrix loadings, Matrix uncertainty, Index gappy_rows)
    : frame_(std::move(frame)),
      loadings_(std::move(loadings)),
      uncertainty_(std::move(uncertainty)),
      gappy_rows_(gappy_rows) {}

void ExpectationPass::add_tile(ConditionedTile& tile, Expectations& sums) const {
  const Index size = frame_.size();
  const Index rank = loadings_.cols();
  const Index width = record_width(rank);
  if (sums.squares.size() == 0) {
    sums.squares = Vector::Zero(size);
    sums.cross = Matrix::Zero(rank + 1, size);
    sums.mean_moments = Matrix::Zero(rank + 1, rank + 1);
    sums.complete_moments = sums.gappy_moments = Vector::Zero(width);
  }
  const Matrix outer = multiply(tile.means().transpose(), tile.means());
  sums.mean_moments += outer;
  gemm(1.0, tile.means().transpose(), tile.values(), 1.0, sums.cross);
  if (tile.complete()) {
    Vector record = Vector::Zero(width);
    pack_triangle(outer, record.data());
    record.head(triangle(rank)) +=
        static_cast<double>(tile.rows()) * Eigen::Map<const Vector>(tile.covariance(0), triangle(rank));
    sums.complete_moments += record;
  } else {
    if (gappy_rows_ == 0) fail("the data changed while it was being read: it had no gaps at first");
    if (sums.column_moments.size() == 0) sums.column_moments = Matrix::Zero(size, width);
    tile.add_moments(sums.gappy_moments, sums.column_moments);
  }
  const double squares = tile.add_squares(sums.squares);
  sums.misfit += tile.log_determinants().sum() +
                 (noise_is_faint_ ? tile.distances().sum() : squares - tile.explained().sum());
}

void ExpectationPass::add(const Block& block, const Execution& execution) {
  require_columns(block.rows, frame_.width);
  if (!conditioner_) {
    conditioner_ = std::make_unique<Conditioner>(frame_, loadings_, uncertainty_, gappy_rows_);
    noise_is_faint_ =
        uncertainty_.size() == 0 && loadings_.squaredNorm() > 1e4 * static_cast<double>(frame_.size());
  }
  const Index rank = loadings_.cols();
  const Index column_values = rank + 2 + (gappy_rows_ > 0 ? record_width(rank) : 0);
  const double bytes = conditioner_->tile_bytes() + 8 * static_cast<double>(frame_.size() * column_values);
  const int workers = useful_workers(block.rows, conditioner_->row_work(), bytes, execution);
  tiles_.resize(std::max<std::size_t>(tiles_.size(), workers));
  sums_.add_tiles(block.rows.rows(), conditioner_->tile_rows(), workers, execution,
                  [&](Expectations& sums, Index first, Index count, int worker) {
                    auto& tile = tiles_[worker];
                    if (!tile) tile = std::make_unique<ConditionedTile>(*conditioner_);
                    tile->condition(block.rows.slice(first, count), block.first_row + first,
                                    RecordSolver::Want::moments);
                    add_tile(*tile, sums);
                  });
}

ColumnRegression regress_columns(Matrix normal, const Matrix& cross, bool want_inverses) {
  const Index size = cross.rows();
  const bool shared = normal.rows() == 1;
  if (!shared) normal.middleCols(triangle(size), size) = cross.transpose();
  Matrix unused(2, normal.rows());
  RecordSolver(size).solve(
      normal, shared || want_inverses ? RecordSolver::Want::inverse : RecordSolver::Want::solution,
      &unused(0, 0), &unused(1, 0));
  Matrix coefficients = shared ? multiply(cross.transpose(), unpack_triangle(normal.data(), size))
                               : Matrix(normal.middleCols(triangle(size), size));
  return {std::move(coefficients), std::move(normal)};
}

Matrix latent_standardiser(const Matrix& moments) {
  const Index rank = moments.rows() - 1;
  Matrix transform = Matrix::Identity(rank + 1, rank + 1);
  const Vector mean = moments.col(rank).head(rank) / moments(rank, rank);
  Matrix covariance = moments.topLeftCorner(rank, rank) / moments(rank, rank);
  add_gram(mean.transpose(), covariance, -1);
  // The symmetric root turns z no more than it must, so successive steps can be compared.
  Spectrum spectrum = symmetric_eigen(std::move(covariance));
  spectrum.vectors.array().rowwise() *= spectrum.values.transpose().array().max(1e-16).sqrt().sqrt();
  transform.topLeftCorner(rank, rank) = gram(spectrum.vectors.transpose());
  transform.col(rank).head(rank) = mean;
  return transform;
}

}  // namespace lingauss
