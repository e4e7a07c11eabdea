#include "identity/sets/gaps.h"

#include "identity/sets/gap_patterns.h"
#include "linalg/decompositions.h"
#include "linalg/products.h"

namespace lingauss {

PartialRow project_partial(const JointBayesian& model, const double* row) {
  const auto& [mean, projection, basis, psi, deviations] = model.parameters();
  const GapPattern pattern(model, row);
  const Matrix centred = centred_without_gaps(model, Eigen::Map<const Matrix>(row, 1, model.columns()));
  Matrix u = multiply(centred, projection);
  // Where directions were left out, the row has a residual too, and the gaps explain a part of the whole
  // misfit.
  const bool has_residual = model.directions() < model.used_columns();
  double misfit = 0;
  if (has_residual) {
    misfit = u.squaredNorm() +
             (centred - multiply(u, basis.transpose())).cwiseQuotient(deviations.transpose()).squaredNorm();
  }
  const Matrix moved = pattern.remove_hidden(u);
  if (has_residual) misfit -= moved.squaredNorm() + u.squaredNorm();
  return {u.transpose(), pattern.missing(), pattern.log_weight() - misfit / 2, pattern.is_empty()};
}

// A row's hidden part is that of its identity's mean C u, which for one row comes to S'S c u.
CompletedRows complete(const Eigen::Ref<const Matrix>& seen, const Matrix& missing, const Vector& psi) {
  EvidenceSolver solver(psi);
  solver.solve(1, missing, Vector::Zero(psi.size()));
  CompletedRows rows{.spread = solver.whitened_missing()};
  const Matrix weighted = rows.spread * solver.variances().asDiagonal();
  rows.means = multiply(multiply(seen, weighted.transpose()), rows.spread) + seen;
  return rows;
}

CompletedRows complete(const PartialRow& row, const Vector& psi) {
  return complete(row.seen.transpose(), row.missing, psi);
}

Matrix join_missing(const Matrix& missing, const Matrix& more) {
  Matrix joined(missing.rows() + more.rows(), more.cols());
  if (missing.rows() > 0) joined.topRows(missing.rows()) = missing;
  joined.bottomRows(more.rows()) = more;
  return joined.rows() > joined.cols() ? thin_qr(joined).upper : joined;
}

IdentityPosterior::IdentityPosterior(const Vector& psi, double samples, const Vector& sum,
                                     const Matrix& missing) {
  EvidenceSolver solver(psi);
  evidence_ = solver.solve(samples, missing, sum);
  variances_ = solver.variances();
  sum_spread_ = solver.whitened_missing();
  // C s = c s + c S'S c s
  const Vector shrunk = variances_.cwiseProduct(sum);
  mean_ = shrunk + variances_.cwiseProduct(
                       multiply_vector(sum_spread_.transpose(), multiply_vector(sum_spread_, shrunk)));
}

Vector IdentityPosterior::expected(const PartialRow& row) const {
  return row.seen + multiply_vector(row.missing.transpose(), multiply_vector(row.missing, mean_));
}

}  // namespace lingauss
