#include "identity/fit/scatter.h"

namespace lingauss {
namespace {

Spectrum leading(const Spectrum& spectrum, double threshold) {
  if (spectrum.values.size() == 0) return spectrum;
  const Index kept = (spectrum.values.array() > std::max(0.0, threshold * spectrum.values[0])).count();
  return {spectrum.values.head(kept), spectrum.vectors.leftCols(kept)};
}

}  // namespace

void Scatter::make_dense(const Execution& execution) {
  if (is_dense()) return;
  require_memory(8.0 * columns_ * columns_, text("a scatter matrix of ", columns_, " columns"),
                 "Reduce the columns first, as Verifier and PPCA do");
  lower_ = Matrix::Zero(columns_, columns_);
  for (const Matrix& piece : pieces_) add_gram(piece, lower_, 1, execution);
  pieces_.clear();
  kept_rows_ = 0;
}

void Scatter::add(const Eigen::Ref<const Matrix>& rows, const Execution& execution) {
  if (rows.rows() == 0) return;
  if (kept_rows_ + rows.rows() >= columns_) make_dense(execution);
  if (is_dense()) {
    add_gram(rows, lower_, 1, execution);
  } else {
    pieces_.emplace_back(rows);
    kept_rows_ += rows.rows();
  }
}

View<double> Scatter::lower_triangle() {
  make_dense(kSerial);
  return lower_;
}

void Scatter::merge(const Scatter& other, const Execution& execution) {
  for (const Matrix& piece : other.pieces_) add(piece, execution);
  if (!other.is_dense()) return;
  make_dense(execution);
  for (Index i = 0; i < columns_; ++i) lower_.row(i).head(i + 1) += other.lower_.row(i).head(i + 1);
}

Matrix Scatter::stacked_pieces() const {
  Matrix rows(kept_rows_, columns_);
  Index first = 0;
  for (const Matrix& piece : pieces_) {
    rows.middleRows(first, piece.rows()) = piece;
    first += piece.rows();
  }
  return rows;
}

Vector Scatter::diagonal() const {
  if (is_dense()) return lower_.diagonal();
  Vector sum = Vector::Zero(columns_);
  for (const Matrix& piece : pieces_) {
    for (Index i = 0; i < piece.rows(); ++i) sum += piece.row(i).cwiseAbs2().transpose();
  }
  return sum;
}

Matrix Scatter::dense(const Execution& execution) const {
  if (!is_dense()) return gram(stacked_pieces(), execution);
  Matrix full = lower_;
  mirror_lower(full);
  return full;
}

Matrix Scatter::project(const Matrix& projection, const Execution& execution) const {
  if (!is_dense()) return gram(multiply(stacked_pieces(), projection, execution), execution);
  return multiply(projection.transpose(), multiply(dense(execution), projection, execution), execution);
}

Matrix Scatter::factor() const {
  if (!is_dense()) return stacked_pieces();
  Matrix lower = lower_;
  if (try_cholesky(lower)) return lower.transpose();
  // Singular. Columns are brought to one scale first, so that none is lost beside a larger one.
  const Vector deviations = diagonal().unaryExpr([](double sum) { return sum > 0 ? std::sqrt(sum) : 1.0; });
  const auto [values, vectors] = spectrum(deviations.cwiseInverse(), 0, kSerial);
  return values.cwiseSqrt().asDiagonal() * vectors.transpose() * deviations.asDiagonal();
}

Spectrum Scatter::spectrum(const Vector& scale, double threshold, const Execution& execution) const {
  if (is_dense())
    return leading(symmetric_eigen(scale.asDiagonal() * lower_ * scale.asDiagonal()), threshold);
  // R R' has the nonzero eigenvalues of R'R, and R' maps its eigenvectors over.
  const Matrix rows = stacked_pieces() * scale.asDiagonal();
  auto [values, vectors] = leading(symmetric_eigen(gram(rows.transpose(), execution)), threshold);
  vectors *= values.cwiseSqrt().cwiseInverse().asDiagonal();
  return {values, multiply(rows.transpose(), vectors, execution)};
}

}  // namespace lingauss
