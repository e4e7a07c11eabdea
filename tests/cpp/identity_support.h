#pragma once

#include <cmath>
#include <numbers>
#include <vector>

#include "linalg/decompositions.h"
#include "linalg/products.h"
#include "lingauss/scoring.h"
#include "support.h"

namespace lingauss {

/// A Joint Bayesian model that works from the covariance of all the cells of a set, as a textbook would.
struct DenseIdentityModel {
  Vector mean;
  Matrix between;
  Matrix within;

  DenseIdentityModel(Index columns, Index rank, Random& random)
      : mean(standard_normal(columns, 1, random)),
        between(gram(standard_normal(rank, columns, random)) / rank),
        within(gram(standard_normal(3 * columns, columns, random)) / (3 * columns)) {}

  [[nodiscard]] JointBayesian model() const { return JointBayesian::from_covariances(mean, between, within); }

  /// Of the observed cells of one identity's rows.
  [[nodiscard]] double log_density(const Matrix& rows) const {
    std::vector<std::pair<Index, Index>> cells;
    for (Index i = 0; i < rows.size(); ++i) {
      if (!std::isnan(rows.data()[i])) cells.emplace_back(i / rows.cols(), i % rows.cols());
    }
    const Index count = std::ssize(cells);
    if (count == 0) return 0;
    Matrix covariance(count, count);
    Matrix centred(count, 1);
    double* entry = covariance.data();
    double* value = centred.data();
    for (const auto& [i, j] : cells) {
      *value++ = rows(i, j) - mean[j];
      for (const auto& [k, l] : cells) *entry++ = between(j, l) + (i == k ? within(j, l) : 0);
    }
    const Matrix lower = cholesky(covariance);
    solve_lower(lower, centred);
    return -(count * std::log(2 * std::numbers::pi) + log_determinant(lower) + centred.squaredNorm()) / 2;
  }

  [[nodiscard]] double ratio(const Matrix& enroll, const Matrix& test) const {
    Matrix both(enroll.rows() + test.rows(), enroll.cols());
    both.topRows(enroll.rows()) = enroll;
    both.bottomRows(test.rows()) = test;
    return log_density(both) - log_density(enroll) - log_density(test);
  }
};

/// Every pair of rows.
inline Matrix all_scores(const Verifier& verifier, Rows rows, const Execution& execution = {}) {
  const Sets sets(verifier, rows, {}, execution);
  return score_matrix(sets, sets, execution);
}

/// A verifier with each kind of stage, in the form of Kaldi's recipes.
inline Verifier staged_verifier(Index columns, Index reduced, Random& random) {
  return Verifier(
      {.stages = {ColumnScaling{standard_normal(columns, 1, random), Vector::Ones(columns)},
                  AffineMap{standard_normal(columns, reduced, random), standard_normal(reduced, 1, random)},
                  LengthScaling{std::sqrt(reduced)}},
       .model = DenseIdentityModel(reduced, reduced, random).model(),
       .pooling = Pooling::before_stages,
       .rescaling = Rescaling::kaldi});
}

}  // namespace lingauss
