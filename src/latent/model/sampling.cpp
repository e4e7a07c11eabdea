#include <algorithm>
#include <cmath>
#include <random>

#include "base/row_bits.h"
#include "latent/model/gap_prediction.h"
#include "latent/model/model_rows.h"
#include "linalg/decompositions.h"
#include "linalg/products.h"

// The parts of LowRankGaussian that draw at random.

namespace lingauss {
namespace {

/// F with F F' = covariance, even where rounding has left that singular.
Matrix root_of(const Matrix& covariance) {
  Matrix root = covariance;
  if (try_cholesky(root)) return root;
  const Spectrum spectrum = symmetric_eigen(covariance);
  return spectrum.vectors.array().rowwise() * spectrum.values.transpose().array().max(0.0).sqrt();
}

/// Draws a row's censored cells, each in turn given all its other cells with z integrated out: a collapsed
/// Gibbs sampler. It works on columns divided by their noise's deviations.
class CensoredSampler {
 public:
  /// `row` has NaN for its gaps, and `noise` is that of the censored cells, none of which is constant.
  CensoredSampler(const LowRankGaussian& model, const double* row, std::vector<CensoredCell> cells,
                  const Vector& noise)
      : model_(&model), cells_(std::move(cells)), deviations_(noise.cwiseSqrt()), values_(noise.size()) {
    constexpr double kRounding = 1e-14;  // Keeps M positive definite when the noise is at its floor.
    const Index rank = model.rank();
    const Index count = noise.size();
    Matrix known(model.columns(), rank);
    for (Index k = 0; k < count; ++k)
      known.row(k) = model.independent_loadings().row(cells_[k].column) / deviations_[k];
    loadings_ = known.topRows(count);
    Index size = count;
    Vector side = Vector::Zero(rank);
    for (Index j = 0; j < model.columns(); ++j) {
      const double deviation = std::sqrt(model.noise_variance()[j]);
      if (std::isnan(row[j]) || deviation == 0) continue;
      known.row(size) = model.independent_loadings().row(j) / deviation;
      side += known.row(size++) * ((row[j] - model.mean()[j]) / deviation);
    }
    // M = L L' is that of a row in which the censored cells are observed.
    Matrix system = gram(known.topRows(size));
    system.diagonal().array() += 1 + kRounding * system.diagonal().array();
    const Matrix lower = cholesky(std::move(system));
    root_ = Matrix::Identity(rank, rank);
    solve_lower_transposed(lower, root_);
    gains_ = multiply(multiply(loadings_, root_), root_.transpose());
    observed_part_ = multiply_vector(root_, multiply_vector(root_.transpose(), side));
  }

  /// `latent` is a draw of z from its Gaussian approximation, which starts the chain. It becomes one given
  /// the cells that are written to `out`.
  void draw(Vector& latent, RowBits& bits, double* out) {
    constexpr int kSweeps = 4;  // The start is near the target, and one sweep is exact for a single cell.
    constexpr double kLeastShare = 1e-15;
    const Index rank = model_->rank();
    Vector mean = observed_part_;
    const auto redraw = [&](Index k, double centre, double deviation) {
      const CensoredCell& cell = cells_[k];
      const double offset = model_->mean()[cell.column];
      out[cell.column] =
          SoftlyCutNormal{{offset + deviations_[k] * centre, deviations_[k] * deviation, cell.low, cell.high},
                          cell.edge}
              .draw(bits);
      const double value = (out[cell.column] - offset) / deviations_[k];
      mean += (value - std::exchange(values_[k], value)) * gains_.row(k);
    };
    values_.setZero();
    for (Index k = 0; k < values_.size(); ++k) redraw(k, loadings_.row(k).dot(latent.head(rank)), 1);
    for (int sweep = 0; sweep < kSweeps; ++sweep) {
      for (Index k = 0; k < values_.size(); ++k) {
        // With h its leverage, a cell's left-out residual is its residual over 1 - h, with variance 1 / (1 -
        // h).
        const double share = std::max(1 - loadings_.row(k).dot(gains_.row(k)), kLeastShare);
        redraw(k, values_[k] - (values_[k] - loadings_.row(k).dot(mean)) / share, 1 / std::sqrt(share));
      }
    }
    std::normal_distribution<double> normal;
    for (Index a = 0; a < rank; ++a) mean += normal(bits) * root_.col(a);
    latent.head(rank) = mean;
  }

 private:
  const LowRankGaussian* model_;
  std::vector<CensoredCell> cells_;
  Vector deviations_;
  Vector values_;
  /// Each cell's w, and M^-1 w.
  Matrix loadings_;
  Matrix gains_;
  /// L'^-1
  Matrix root_;
  /// M^-1 b, for the observed cells' b.
  Vector observed_part_;
};

/// Draws the gaps of row i of a tile into each of `copies`, which hold that row.
void draw_gaps(const LowRankGaussian& model, const LatentPosteriors& posteriors, Index i,
               const GapPrediction& prediction, const std::vector<Index>& gaps, RowBits bits,
               Eigen::Map<Matrix, 0, Eigen::OuterStride<>> copies) {
  const Index rank = model.rank();
  std::vector<CensoredCell> limited;
  std::vector<Index> limited_columns;
  for (const CensoredCell& cell : prediction.censored()) {
    if (model.noise_variance()[cell.column] == 0) {
      if (cell.edge.is_hard())
        copies.col(cell.column).setConstant(std::clamp(model.mean()[cell.column], cell.low, cell.high));
    } else {
      limited.push_back(cell);
      limited_columns.push_back(cell.column);
    }
  }
  const Vector mean = posteriors.means().row(i);
  std::optional<CensoredSampler> sampler;
  if (!limited.empty()) {
    sampler.emplace(model, copies.data(), std::move(limited),
                    prediction.noise_of(limited_columns, mean.data(), posteriors.covariance(i)));
  }
  const Matrix root = root_of(unpack_triangle(posteriors.covariance(i), rank));
  std::normal_distribution<double> normal;
  Vector standard(rank);
  for (auto out : copies.rowwise()) {
    for (double& value : standard) value = normal(bits);
    Vector latent = mean;
    for (Index k = 0; k < rank; ++k) latent[k] += root.row(k).dot(standard);
    if (sampler) sampler->draw(latent, bits, out.data());
    const Vector noise = prediction.noise_of(gaps, latent.data(), nullptr);
    for (Index k = 0; k < noise.size(); ++k) {
      const Index j = gaps[k];
      if (!std::isnan(out[j])) continue;
      out[j] = model.mean()[j] + model.independent_loadings().row(j).dot(latent.head(rank)) +
               std::sqrt(noise[k]) * normal(bits);
    }
  }
}

/// Spreads the draws as widely as the intervals are, and keeps them to possible values.
void adjust_draws(const LowRankGaussian& model, GapPrediction& prediction, const std::vector<Index>& gaps,
                  Eigen::Map<Matrix, 0, Eigen::OuterStride<>> copies) {
  const std::vector<TruncatedNormal>& cells = prediction.predict(gaps);
  for (Index k = 0; k < std::ssize(gaps); ++k) {
    const TruncatedNormal& cell = cells[k];
    const double excess =
        std::isfinite(cell.low) || std::isfinite(cell.high) ? 0 : prediction.widenings()[k] - 1;
    for (double& value : copies.col(gaps[k])) {
      value = model.parameters().possible_values.nearest(gaps[k], value + excess * (value - cell.mean),
                                                         cell.low, cell.high);
    }
  }
}

}  // namespace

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
    gemm(1.0, latent, independent_loadings().transpose(), 1.0, result.middleRows(first, rows));
  });
  return result;
}

Matrix LowRankGaussian::sample_missing(const Cells& rows, Index draws, std::uint64_t seed, Index first_row,
                                       const Execution& execution) const {
  if (draws < 1) fail("the number of draws is ", draws, "; it must be at least 1");
  Matrix result = result_for_cells(draws, rows, text("a set of ", draws, " imputed tables"));
  const auto fill = [&](LatentPosteriors& posteriors, const Cells& tile, Index first) {
    GapPrediction prediction(*this, parameters_.deviation_scale > 1);
    for (Index i = 0; i < tile.rows(); ++i) {
      Eigen::Map<Matrix, 0, Eigen::OuterStride<>> copies(&result(first + i, 0), draws, columns(),
                                                         Eigen::OuterStride<>(rows.rows() * columns()));
      for (auto copy : copies.rowwise()) tile.dense().copy_row(i, copy.data());
      prediction.set_row(posteriors, tile, i, first);
      const std::vector<Index>& gaps = prediction.find_gaps(tile.dense(), i);
      // Not the stream of `sample`, so that gaps made in a sample are not refilled with its own noise.
      if (gaps.empty()) continue;
      draw_gaps(*this, posteriors, i, prediction, gaps, {~seed, first_row + first + i}, copies);
      if (parameters_.deviation_scale > 1 || !parameters_.possible_values.empty())
        adjust_draws(*this, prediction, gaps, copies);
    }
  };
  for_each_conditioned_tile(*this, rows, PackedSolver::Want::inverse, execution, fill);
  return result;
}

}  // namespace lingauss
