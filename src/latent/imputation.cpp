#include <cmath>
#include <random>

#include "compute/decompositions.h"
#include "compute/products.h"
#include "latent/model_rows.h"

// The parts of LowRankGaussian that make up cells: imputation and random draws.

namespace lingauss {
namespace {

/// SplitMix64. Starting it costs nothing, so each row can have its own stream.
class RowBits {
 public:
  using result_type = std::uint64_t;

  RowBits(std::uint64_t seed, Index row) : state_(seed) {
    state_ = (*this)() + static_cast<std::uint64_t>(row);
    state_ = (*this)();
  }

  static constexpr result_type min() { return 0; }
  static constexpr result_type max() { return UINT64_MAX; }

  result_type operator()() {
    std::uint64_t bits = state_ += 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 30U) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27U) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31U;
  }

 private:
  std::uint64_t state_;
};

/// The columns in which row i has a gap.
void find_gaps(const Rows& rows, Index i, std::vector<Index>& gaps) {
  gaps.resize(rows.cols());
  Index found = 0;
  rows.visit_row(i, [&](const auto* row) {
    for (Index j = 0; j < rows.cols(); ++j) {
      gaps[found] = j;
      found += std::isnan(row[j]) ? 1 : 0;
    }
  });
  gaps.resize(found);
}

Matrix loadings_of(const LowRankGaussian& model, const std::vector<Index>& columns) {
  Matrix chosen(std::ssize(columns), model.rank());
  for (Index k = 0; k < chosen.rows(); ++k) chosen.row(k) = model.loadings().row(columns[k]);
  return chosen;
}

/// The noise variance of these columns. Uncertain loadings add tr(cov([w; m]) E[uu']) to it, for u = [z; 1]
/// with this mean and z with this packed covariance, if any.
Vector noise_of(const LowRankGaussian& model, const std::vector<Index>& columns, const double* mean,
                const double* covariance) {
  Vector noise(std::ssize(columns));
  for (Index k = 0; k < noise.size(); ++k) noise[k] = model.noise_variance()[columns[k]];
  const Matrix& uncertainty = model.parameters().uncertainty;
  if (uncertainty.size() == 0) return noise;
  Vector weights(uncertainty.cols());
  for (Index a = 0, place = 0; a <= model.rank(); ++a) {
    for (Index b = 0; b <= a; ++b, ++place) {
      const double spread = covariance && a < model.rank() ? covariance[place] : 0;
      weights[place] = (a == b ? 1 : 2) * (mean[a] * mean[b] + spread);
    }
  }
  for (Index k = 0; k < noise.size(); ++k) {
    noise[k] *= 1 + std::max(0.0, uncertainty.row(columns[k] % uncertainty.rows()).dot(weights));
  }
  return noise;
}

/// F with F F' = covariance, even where rounding has left that singular.
Matrix root_of(const Matrix& covariance) {
  Matrix root = covariance;
  if (try_cholesky(root)) return root;
  const Spectrum spectrum = symmetric_eigen(covariance);
  return spectrum.vectors.array().rowwise() * spectrum.values.transpose().array().max(0.0).sqrt();
}

}  // namespace

template <class T>
Imputation<T> LowRankGaussian::impute(const Rows& rows, bool with_deviations,
                                      const Execution& execution) const {
  Imputation<T> result{result_matrix<T>(1, rows.rows(), columns(), "the imputed table"), {}};
  if (with_deviations)
    result.deviations = result_matrix<T>(1, rows.rows(), columns(), "the table of deviations");
  const auto want = with_deviations ? PackedSolver::Want::inverse : PackedSolver::Want::solution;
  for_each_conditioned_tile(*this, rows, want, execution, [&](LatentPosteriors& tile, Index first) {
    std::vector<Index> gaps;
    for (Index i = 0; i < tile.rows(); ++i) {
      const Index row = first + i;
      rows.copy_row(row, &result.values(row, 0));
      find_gaps(rows, row, gaps);
      const auto latent = tile.means().row(i);
      for (const Index j : gaps)
        result.values(row, j) = static_cast<T>(mean()[j] + loadings().row(j).dot(latent.head(rank())));
      if (!with_deviations) continue;
      result.deviations.row(row).setZero();
      if (gaps.empty()) continue;
      const Matrix chosen = loadings_of(*this, gaps);
      const Vector signal =
          multiply(chosen, unpack_triangle(tile.covariance(i), rank())).cwiseProduct(chosen).rowwise().sum();
      const Vector variances =
          signal.cwiseMax(0.0) + noise_of(*this, gaps, latent.data(), tile.covariance(i));
      for (Index k = 0; k < variances.size(); ++k)
        result.deviations(row, gaps[k]) = static_cast<T>(std::sqrt(variances[k]));
    }
  });
  return result;
}

template Imputation<float> LowRankGaussian::impute(const Rows&, bool, const Execution&) const;
template Imputation<double> LowRankGaussian::impute(const Rows&, bool, const Execution&) const;

Matrix LowRankGaussian::sample(Index count, std::uint64_t seed, Index first_row,
                               const Execution& execution) const {
  if (count < 0) fail("the number of rows to draw is ", count, "; it cannot be negative");
  Matrix result = result_matrix(1, count, columns(), text("a sample of ", count, " rows"));
  const Vector deviations = noise_variance().cwiseSqrt();
  for_each_tile(execution, count, 256, [&](Index first, Index rows, int) {
    Matrix latent(rows, rank());
    for (Index i = 0; i < rows; ++i) {
      RowBits bits(seed, first_row + first + i);
      std::normal_distribution<double> normal;
      for (Index k = 0; k < rank(); ++k) latent(i, k) = normal(bits);
      for (Index j = 0; j < columns(); ++j) result(first + i, j) = mean()[j] + deviations[j] * normal(bits);
    }
    gemm(1.0, latent, loadings().transpose(), 1.0, result.middleRows(first, rows));
  });
  return result;
}

Matrix LowRankGaussian::sample_missing(const Rows& rows, Index draws, std::uint64_t seed, Index first_row,
                                       const Execution& execution) const {
  if (draws < 1) fail("the number of draws is ", draws, "; it must be at least 1");
  Matrix result = result_matrix(draws, rows.rows(), columns(), text("a set of ", draws, " imputed tables"));
  for_each_conditioned_tile(
      *this, rows, PackedSolver::Want::inverse, execution, [&](LatentPosteriors& tile, Index first) {
        std::vector<Index> gaps;
        Vector standard(rank());
        for (Index i = 0; i < tile.rows(); ++i) {
          find_gaps(rows, first + i, gaps);
          const Matrix root = gaps.empty() ? Matrix() : root_of(unpack_triangle(tile.covariance(i), rank()));
          // Not the stream of `sample`, so that gaps made in a sample are not refilled with its own noise.
          RowBits bits(~seed, first_row + first + i);
          std::normal_distribution<double> normal;
          for (Index draw = 0; draw < draws; ++draw) {
            double* out = &result(draw * rows.rows() + first + i, 0);
            rows.copy_row(first + i, out);
            if (gaps.empty()) continue;
            for (double& value : standard) value = normal(bits);
            Vector latent = tile.means().row(i);
            for (Index k = 0; k < rank(); ++k) latent[k] += root.row(k).dot(standard);
            const Vector noise = noise_of(*this, gaps, latent.data(), nullptr);
            for (Index k = 0; k < noise.size(); ++k) {
              const Index j = gaps[k];
              out[j] =
                  mean()[j] + loadings().row(j).dot(latent.head(rank())) + std::sqrt(noise[k]) * normal(bits);
            }
          }
        }
      });
  return result;
}

}  // namespace lingauss
