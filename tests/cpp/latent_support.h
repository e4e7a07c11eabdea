#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "linalg/decompositions.h"
#include "linalg/products.h"
#include "lingauss/low_rank_gaussian.h"
#include "support.h"

namespace lingauss {

inline LowRankGaussian random_latent_model(Index columns, Index rank, Random& random) {
  return LowRankGaussian({.mean = standard_normal(columns, 1, random),
                          .loadings = standard_normal(columns, rank, random),
                          .noise_variance = 0.2 + standard_normal(columns, 1, random).array().square()});
}

/// Rows of this rank, plus noise of one standard deviation in every column.
inline Matrix low_rank_rows(Index rows, Index columns, Index rank, double noise, Random& random) {
  const Matrix latent = standard_normal(rows, rank, random);
  const Matrix signal = multiply(latent, standard_normal(rank, columns, random));
  return (signal + noise * standard_normal(rows, columns, random)).array() + 3;
}

/// One row conditioned through the joint covariance of z and y, as a textbook would.
struct DenseConditional {
  double log_density;
  /// Of [z; y].
  Vector mean;
  Matrix covariance;

  DenseConditional(const LowRankGaussian& model, const Vector& row) {
    const Index rank = model.rank();
    Matrix stacked(rank + model.columns(), rank);
    stacked.topRows(rank).setIdentity();
    stacked.bottomRows(model.columns()) = model.loadings();
    covariance = multiply(stacked, stacked.transpose());
    covariance.diagonal().tail(model.columns()) += model.noise_variance();
    mean = Vector::Zero(stacked.rows());
    mean.tail(model.columns()) = model.mean();

    std::vector<Index> seen;
    for (Index j = 0; j < row.size(); ++j) {
      if (!std::isnan(row[j])) seen.push_back(rank + j);
    }
    const Index count = std::ssize(seen);
    Matrix observed(count, count);
    Matrix cross(count, covariance.cols());
    Matrix centred(count, 1);
    for (Index a = 0; a < count; ++a) {
      cross.row(a) = covariance.row(seen[a]);
      centred(a, 0) = row[seen[a] - rank] - mean[seen[a]];
      for (Index b = 0; b < count; ++b) observed(a, b) = covariance(seen[a], seen[b]);
    }
    const Matrix lower = cholesky(observed);
    solve_lower(lower, cross);
    solve_lower(lower, centred);
    log_density =
        -(count * std::log(2 * std::numbers::pi) + log_determinant(lower) + centred.squaredNorm()) / 2;
    mean += multiply(cross.transpose(), centred);
    covariance -= gram(cross);
  }
};

}  // namespace lingauss
