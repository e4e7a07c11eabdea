#include <algorithm>
#include <cmath>
#include <limits>

#include "latent/model/model_rows.h"
#include "linalg/products.h"
#include "math/distributions.h"

// The part of LowRankGaussian that tells how far rows and cells lie from what it expects.

namespace lingauss {
namespace {

/// A new row's distances under an estimated model are longer than chi-square. Each of the two is a multiple
/// of an F variable, and Bartlett's (v + k / 2 - 1) log(1 + k F / v) brings F(k, v) back to chi-square.
class DistanceTest {
 public:
  DistanceTest(const LowRankGaussian& model, const std::vector<Index>& columns) {
    constexpr double kKnownParameters = 1e12;  // Rows, for a model that does not say how many it saw.
    constexpr double kLeastFreedom = 3;        // With fewer, a t variable has no variance.
    const Vector& counts = model.findings().observed_counts;
    rank_ = static_cast<double>((model.loadings().colwise().squaredNorm().array() > 0).count());
    rows_ =
        std::max(counts.size() > 0 ? counts(columns).mean() : kKnownParameters, rank_ + 1 + kLeastFreedom);
    const double freedom = rows_ - rank_ - 1;
    noise_freedom_ = freedom * std::max(static_cast<double>(columns.size()) - rank_, 1.0);
    // Maximum likelihood divides by the rows, and a column with a noise of its own has t residuals.
    const bool by_column = model.kind() == LowRankGaussian::Kind::factor_analysis;
    if (model.kind() != LowRankGaussian::Kind::bayesian_pca)
      noise_shortfall_ = (freedom - (by_column ? 2 : 0)) / rows_;
  }

  [[nodiscard]] double p_value(double t2, double spe, double cells) const {
    if (cells == 0) return 1;
    const double within = std::min(rank_, cells);
    // A residual is a regression's error of prediction, which grows with the row's leverage.
    const double squares = noise_shortfall_ * spe / (1 + (1 + t2) / rows_);
    return chi_square_tail(
        (rows_ - within / 2 - 1) * std::log1p(t2 / (rows_ + 1)) +
            (noise_freedom_ + (cells - within) / 2 - 1) * std::log1p(squares / noise_freedom_),
        cells);
  }

 private:
  double rank_;
  double rows_;
  double noise_freedom_;
  double noise_shortfall_ = 1;
};

/// Each row's T^2 = z' cov(z)^-1 z, where z = E[z | y] has the covariance I - M^-1 over the rows.
Vector hotelling_t2(const LatentPosteriors& posteriors, Index rank) {
  constexpr double kUnseen = 1e-12;  // A direction that a row's cells do not see has z = 0, and no variance.
  Matrix systems = Matrix::Zero(posteriors.rows(), packed_width(rank));
  for (Index i = 0; i < systems.rows(); ++i) {
    systems.row(i).head(triangle(rank)) = -Eigen::Map<const Vector>(posteriors.covariance(i), triangle(rank));
    for (Index k = 0; k < rank; ++k) systems(i, triangle(k) + k) += 1 + kUnseen;
  }
  systems.middleCols(triangle(rank), rank) = posteriors.means().leftCols(rank);
  Vector unused(systems.rows());
  Vector t2(systems.rows());
  PackedSolver(rank).solve(systems, PackedSolver::Want::solution, unused.data(), t2.data());
  return t2;
}

}  // namespace

Diagnosis LowRankGaussian::diagnose(const Cells& rows, const Execution& execution) const {
  constexpr double kLeastShare = 1e-15;  // A leverage can round to 1.
  const WhitenedModel whitened(*this);
  const std::vector<Index>& used = whitened.whitening.columns;
  const DistanceTest test(*this, used);
  Diagnosis result{Vector(rows.rows()), Vector(rows.rows()), Vector(rows.rows()),
                   result_matrix(1, rows.rows(), columns(), "the table of the cells' scores")};
  const auto examine = [&](LatentPosteriors& posteriors, const Cells&, Index first) {
    const MaskedTile& tile = posteriors.tile();
    const Vector distances = posteriors.distances();
    const Vector t2 = hotelling_t2(posteriors, rank()).cwiseMin(distances);
    Matrix residuals = tile.values();
    gemm(-1.0, posteriors.means().leftCols(rank()), whitened.loadings.transpose(), 1.0, residuals);
    Vector leverages;
    for (Index i = 0; i < tile.rows(); ++i) {
      const Index row = first + i;
      result.t2[row] = t2[i];
      result.spe[row] = distances[i] - t2[i];
      result.p_value[row] =
          test.p_value(t2[i], result.spe[row], static_cast<double>(tile.cols() - tile.gaps_in_row(i)));
      // With P = C_oo^-1, the score (P y)_j / sqrt(P_jj) is the residual over sqrt(1 - w_j' M^-1 w_j).
      if (i == 0 || !tile.complete()) {
        leverages = multiply(whitened.loadings, unpack_triangle(posteriors.covariance(i), rank()))
                        .cwiseProduct(whitened.loadings)
                        .rowwise()
                        .sum();
      }
      result.cell_scores.row(row).setConstant(std::numeric_limits<double>::quiet_NaN());
      for (Index k = 0; k < tile.cols(); ++k) {
        if (!tile.is_gap(i, k))
          result.cell_scores(row, used[k]) =
              residuals(i, k) / std::sqrt(std::max(1 - leverages[k], kLeastShare));
      }
    }
  };
  for_each_conditioned_tile(*this, rows, PackedSolver::Want::inverse, execution, examine, LimitsUsed::none);
  return result;
}

}  // namespace lingauss
