#include "lingauss/low_rank_gaussian.h"

#include <cmath>
#include <memory>
#include <numbers>

#include "base/reduction.h"
#include "latent/model/centred_rows.h"
#include "latent/model/model_rows.h"
#include "linalg/decompositions.h"
#include "linalg/products.h"

namespace lingauss {

WhitenedModel::WhitenedModel(const LowRankGaussian& model) : whitening{model.columns()} {
  for (Index j = 0; j < model.columns(); ++j) {
    if (model.noise_variance()[j] > 0) whitening.columns.push_back(j);
  }
  const Vector noise = model.noise_variance()(whitening.columns);
  whitening.centre = model.mean()(whitening.columns);
  whitening.weight = noise.cwiseSqrt().cwiseInverse();
  loadings = whitening.weight.asDiagonal() * model.independent_loadings()(whitening.columns, Eigen::all);
  log_noise = (2 * std::numbers::pi * noise).array().log();
}

void for_each_conditioned_tile(const LowRankGaussian& model, const Cells& rows, PackedSolver::Want want,
                               const Execution& execution, const DenseTileVisitor& use, LimitsUsed limits) {
  constexpr double kSweepTolerance = 1e-8;
  require_columns(rows.dense(), model.columns());
  rows.validate();
  require_expandable(rows);
  if (rows.is_dense()) require_centred_if_means_are_unknown(model, rows.dense());
  WhitenedModel whitened(model);
  const Matrix no_uncertainty;
  const Conditioner conditioner(std::move(whitened.loadings), no_uncertainty, rows.rows());
  std::optional<Censoring> censoring;
  if (limits == LimitsUsed::all)
    censoring = Censoring{&model.parameters().detection_limits, &model.parameters().detection_edges,
                          &no_uncertainty, kSweepTolerance};
  const int workers =
      useful_workers(rows.dense(), conditioner.row_work(), conditioner.tile_bytes(), execution);
  std::vector<std::unique_ptr<LatentWorkspace>> workspaces(workers);
  std::vector<Matrix> rooms(workers);
  for_each_tile(with_threads(execution, workers), rows.rows(), conditioner.tile_rows(),
                [&](Index first, Index count, int worker) {
                  if (!workspaces[worker])
                    workspaces[worker] = std::make_unique<LatentWorkspace>(conditioner, censoring);
                  const Cells tile = rows.slice(first, count).expanded(rooms[worker]);
                  use(workspaces[worker]->condition(tile, first, whitened.whitening, want), tile, first);
                });
}

void for_each_compact_tile(const LowRankGaussian& model, const Cells& rows, PackedSolver::Want want,
                           const Execution& execution,
                           const std::function<void(CompactPosteriors&, const Cells&, Index)>& use) {
  require_columns(rows.dense(), model.columns());
  rows.validate();
  const WhitenedModel whitened(model);
  const CompactConditioner conditioner(whitened.loadings, Matrix());
  const CompactTiling tiling(rows, packed_width(model.rank()), 0, execution);
  for_each_tile(with_threads(execution, tiling.workers), rows.rows(), tiling.rows,
                [&](Index first, Index count, int) {
                  const Cells tile = rows.slice(first, count);
                  CompactPosteriors posteriors(conditioner, tile, first, whitened.whitening, want);
                  use(posteriors, tile, first);
                });
}

LowRankGaussian::LowRankGaussian(Parameters parameters) : parameters_(std::move(parameters)) {
  const Matrix& uncertainty = parameters_.uncertainty;
  if (mean().size() != columns() || noise_variance().size() != columns() || rank() > columns()) {
    fail("the model has ", mean().size(), " means, ", noise_variance().size(), " noise variances and ",
         columns(), " x ", rank(), " loadings, which do not agree");
  }
  if (uncertainty.size() > 0 && (uncertainty.cols() != triangle(rank() + 1) ||
                                 (uncertainty.rows() != 1 && uncertainty.rows() != columns()))) {
    fail("the uncertainty of the model's loadings has the wrong shape");
  }
  if (!mean().allFinite() || !loadings().allFinite() || !noise_variance().allFinite() ||
      !uncertainty.allFinite()) {
    fail("the model holds a value that is not finite");
  }
  if (!(noise_variance().array() > 0).any()) fail("the model has no column with noise");
  for (Index j = 0; j < columns(); ++j) {
    constexpr double kLeastNoise =
        1e-30;  // Of the signal. Below it, no digit of the noise's deviation survives.
    if (noise_variance()[j] < kLeastNoise * loadings().row(j).squaredNorm() || noise_variance()[j] < 0) {
      fail("the noise variance of ", mention::column(j), " is ", noise_variance()[j],
           ", which is too small for its loadings");
    }
  }
  if (findings().ranks.size() != findings().rank_evidence.size())
    fail("the model's ranks and their evidence differ in number");
  const Matrix& range = findings().observed_range;
  if (range.size() > 0 && (range.rows() != 2 || range.cols() != columns()))
    fail("the model's observed range has the wrong shape");
  for (const Index column : findings().heywood_columns) {
    if (column < 0 || column >= columns())
      fail("the model lists a Heywood case in ", mention::column(column), ", which it lacks");
  }
  const Vector& counts = findings().observed_counts;
  if ((counts.size() > 0 && counts.size() != columns()) || !counts.allFinite() || (counts.array() < 0).any())
    fail("the model's counts of training values are not one for each column");
  const Vector& limits = parameters_.detection_limits;
  if ((limits.size() > 0 && limits.size() != columns()) || limits.array().isInf().any())
    fail("the model's detection limits are not a number or NaN for each column");
  if (!findings().eigenvalues.allFinite() || !parameters_.held_out_distances.is_valid() ||
      !std::isfinite(parameters_.deviation_scale) || parameters_.deviation_scale < 1)
    fail("what the model holds of its table and its held-out rows is damaged");
  parameters_.possible_values.validate(columns());
  const auto& [widths, chance] = parameters_.detection_edges;
  if (widths.size() > 0 && (widths.size() != limits.size() || !widths.allFinite() || widths.minCoeff() <= 0 ||
                            !(chance >= 0 && chance < 1)))
    fail("the model's detection curve does not agree with its limits");
  correlation_root_ = parameters_.factor_correlations;
  if (correlation_root_.size() == 0) return;
  if (correlation_root_.rows() != rank() || correlation_root_.cols() != rank() ||
      !correlation_root_.allFinite() || !correlation_root_.diagonal().isOnes() ||
      !try_cholesky(correlation_root_)) {
    fail("the model's factor correlations are not a correlation matrix of its rank");
  }
  independent_loadings_ = multiply(loadings(), correlation_root_);
}

std::optional<DetectionCurve> LowRankGaussian::detection_curve() const {
  const auto& [widths, chance] = parameters_.detection_edges;
  for (Index j = 0; j < widths.size(); ++j) {
    if (const double centre = parameters_.detection_limits[j]; !std::isnan(centre))
      return DetectionCurve{centre, widths[j], chance};
  }
  return std::nullopt;
}

LatentComponents LowRankGaussian::components() const {
  LatentComponents result{loadings().transpose(), loadings().colwise().squaredNorm(), {}};
  // Correlated factors share what they have in common: diag(Phi W'W).
  if (correlation_root_.size() > 0)
    result.variances = gram(loadings()).cwiseProduct(parameters_.factor_correlations).rowwise().sum();
  const double total = result.variances.sum() + noise_variance().sum();
  if (kind() != Kind::factor_analysis && rank() > 0) {
    // The left singular vectors of W = Q R, through R R'.
    const Qr factored = thin_qr(loadings());
    const Spectrum spectrum = symmetric_eigen(gram(factored.upper.transpose()));
    Matrix axes = multiply(factored.basis, spectrum.vectors);
    axes.array().rowwise() *= canonical_signs(axes).transpose().array();
    result.directions = axes.transpose();
    const Matrix squares = result.directions.array().square();
    result.variances = spectrum.values.cwiseMax(0.0) + multiply_vector(squares, noise_variance());
  }
  result.shares = result.variances / total;
  return result;
}

Matrix LowRankGaussian::covariance(const Execution& execution) const {
  require_memory(
      8 * std::pow(static_cast<double>(columns()), 2), text("a dense covariance of ", columns(), " columns"),
      "Use the loadings W and the noise variances instead: it is W W' with those added to its diagonal");
  Matrix result = gram(independent_loadings().transpose(), execution);
  result.diagonal() += noise_variance();
  return result;
}

Vector LowRankGaussian::log_density(const Cells& rows, const Execution& execution) const {
  const Vector log_noise = WhitenedModel(*this).log_noise;
  Vector result(rows.rows());
  for_each_posterior(*this, rows, PackedSolver::Want::solution, execution,
                     [&](auto& tile, const Cells&, Index first) {
                       result.segment(first, tile.rows()) = tile.log_densities(log_noise);
                     });
  return result;
}

Matrix LowRankGaussian::transform(const Cells& rows, const Execution& execution) const {
  Matrix means = result_matrix(1, rows.rows(), rank(), "the transformed table");
  for_each_posterior(*this, rows, PackedSolver::Want::solution, execution,
                     [&](auto& tile, const Cells&, Index first) {
                       means.middleRows(first, tile.rows()) = tile.means().leftCols(rank());
                     });
  if (correlation_root_.size() > 0) return multiply(means, correlation_root_.transpose(), execution);
  return means;
}

LatentPosterior LowRankGaussian::posterior(const Cells& rows, const Execution& execution) const {
  LatentPosterior result{
      {}, result_matrix(1, rows.rows(), rank() * rank(), "a posterior covariance for each row")};
  result.means.resize(rows.rows(), rank());
  const Matrix& root = correlation_root_;
  for_each_posterior(*this, rows, PackedSolver::Want::inverse, execution,
                     [&](auto& tile, const Cells&, Index first) {
                       result.means.middleRows(first, tile.rows()) = tile.means().leftCols(rank());
                       for (Index i = 0; i < tile.rows(); ++i) {
                         Matrix covariance = unpack_triangle(tile.covariance(i), rank());
                         if (root.size() > 0)
                           covariance = multiply(root, multiply(covariance, root.transpose()));
                         std::copy_n(covariance.data(), covariance.size(),
                                     result.covariances.data() + (first + i) * covariance.size());
                       }
                     });
  if (root.size() > 0) result.means = multiply(result.means, root.transpose(), execution);
  return result;
}

Matrix LowRankGaussian::reconstruct(const Rows& latent, const Execution& execution) const {
  if (latent.cols() != rank())
    fail("the latent rows have ", latent.cols(), " columns, but the model has rank ", rank());
  Matrix result = result_matrix(1, latent.rows(), columns(), "the reconstructed table");
  for_each_tile(execution, latent.rows(), 1024, [&](Index first, Index count, int) {
    auto out = result.middleRows(first, count);
    out.rowwise() = mean().transpose();
    gemm(1.0, latent.slice(first, count).to_matrix(), loadings().transpose(), 1.0, out);
    for (Index i = first; i < first + count; ++i) {
      if (!any_not_finite(&result(i, 0), columns())) continue;
      fail_at_row(i, count_gaps(latent, i, 0) > 0 ? "has a gap, which a latent row cannot have"
                                                  : "is so large that it overflows");
    }
  });
  return result;
}

}  // namespace lingauss
