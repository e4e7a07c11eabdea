#include "identity/gaps.h"

#include <cmath>
#include <numbers>

#include "compute/decompositions.h"
#include "compute/products.h"
#include "identity/frame.h"

namespace lingauss {
namespace {

Eigen::Map<Matrix> as_column(Vector& vector) { return {vector.data(), vector.size(), 1}; }

}  // namespace

PartialRow project_partial(const JointBayesian& model, const double* row) {
  const auto& [mean, projection, basis, psi, deviations] = model.parameters();
  Vector centred = Vector::Zero(model.columns());
  std::vector<Index> gaps;
  for (Index j = 0; j < model.columns(); ++j) {
    if (!model.uses_column(j)) continue;
    if (std::isnan(row[j])) {
      gaps.push_back(j);
    } else {
      centred[j] = row[j] - mean[j];
    }
  }
  const Index count = std::ssize(gaps);
  if (count == model.used_columns()) {
    return {Vector::Zero(psi.size()), Matrix::Identity(psi.size(), psi.size()), 0, true};
  }

  // The gaps' values t, in units of the residual deviations, move u by `moves`' t.
  PartialRow partial{multiply_vector(projection.transpose(), centred)};
  Matrix moves(count, psi.size());
  Matrix returns(count, psi.size());
  for (Index g = 0; g < count; ++g) {
    moves.row(g) = projection.row(gaps[g]) * deviations[gaps[g]];
    returns.row(g) = basis.row(gaps[g]) / deviations[gaps[g]];
    partial.log_weight += std::log(deviations[gaps[g]] * std::sqrt(2 * std::numbers::pi));
  }

  if (model.directions() == model.used_columns()) {
    const auto [hidden, upper] = thin_qr(moves.transpose());
    partial.lost = hidden.transpose();
    partial.seen -= multiply_vector(hidden, multiply_vector(partial.lost, partial.seen));
    partial.log_weight -= log_determinant(upper.cwiseAbs()) / 2;
    return partial;
  }

  // Where directions were left out, t also moves the residual, which has unit variance in these units. So
  // t has the precision moves moves' + (I - returns moves'), and the observed cells say something of it.
  if (count > psi.size()) {
    auto [relevant, upper] = thin_qr(moves);
    moves = std::move(upper);
    returns = multiply(relevant.transpose(), returns);
  }
  const Matrix pull = moves - returns;
  const Matrix unit = Matrix::Identity(moves.rows(), moves.rows());
  const Matrix lower = cholesky(unit + multiply(pull, moves.transpose()));
  const double misfit =
      partial.seen.squaredNorm() +
      (centred - multiply_vector(basis, partial.seen)).cwiseQuotient(deviations).squaredNorm();
  Vector slope = multiply_vector(pull, partial.seen);
  solve_lower(lower, as_column(slope));
  solve_lower(lower, moves);
  partial.lost = std::move(moves);
  partial.seen -= multiply_vector(partial.lost.transpose(), slope);
  partial.log_weight -=
      (log_determinant(lower) + misfit - slope.squaredNorm() - partial.seen.squaredNorm()) / 2;
  return partial;
}

CompletedRow complete(const PartialRow& row, const Vector& psi) {
  const IdentityPosterior posterior(psi, 1, row.seen, row.lost);
  return {posterior.expected(row), posterior.sum_spread()};
}

Matrix join_lost(const Matrix& lost, const Matrix& more) {
  Matrix joined(lost.rows() + more.rows(), more.cols());
  if (lost.rows() > 0) joined.topRows(lost.rows()) = lost;
  joined.bottomRows(more.rows()) = more;
  return joined.rows() > joined.cols() ? thin_qr(joined).upper : joined;
}

IdentityPosterior::IdentityPosterior(const Vector& psi, double samples, const Vector& sum, const Matrix& lost)
    : variances_(psi.array() / (1 + samples * psi.array())), sum_spread_(lost) {
  // The precision is 1/psi + n - Q'Q. With c = psi / (1 + n psi) and L L' = I - Q c Q', Woodbury's identity
  // gives the covariance c + c (L^-1 Q)'(L^-1 Q) c.
  if (lost.rows() == 0) sum_spread_.resize(0, psi.size());
  Matrix inner = (1 + kGapRounding) * Matrix::Identity(lost.rows(), lost.rows());
  const Matrix weighted = sum_spread_ * variances_.cwiseSqrt().asDiagonal();
  add_gram(weighted.transpose(), inner, -1);
  const Matrix lower = cholesky(std::move(inner));
  solve_lower(lower, sum_spread_);
  const Vector shrunk = variances_.cwiseProduct(sum);
  mean_ = shrunk + variances_.cwiseProduct(
                       multiply_vector(sum_spread_.transpose(), multiply_vector(sum_spread_, shrunk)));
  evidence_ = (mean_.dot(sum) - log_growth(psi, samples) - log_determinant(lower)) / 2;
}

Vector IdentityPosterior::expected(const PartialRow& row) const {
  return row.seen + multiply_vector(row.lost.transpose(), multiply_vector(row.lost, mean_));
}

}  // namespace lingauss
