#include "lingauss/low_rank_gaussian.h"

#include <cmath>
#include <memory>
#include <numbers>

#include "compute/decompositions.h"
#include "compute/products.h"
#include "compute/reduction.h"
#include "latent/model_rows.h"

namespace lingauss {
namespace {

Conditioner conditioner_of(const LowRankGaussian& model, const Rows& rows) {
  const Index size = (model.noise_variance().array() > 0).count();
  ColumnFrame frame{model.columns(), {}, Vector(size), Vector(size)};
  Matrix loadings(size, model.rank());
  for (Index j = 0; j < model.columns(); ++j) {
    if (model.noise_variance()[j] == 0) continue;
    const Index k = std::ssize(frame.columns);
    frame.columns.push_back(j);
    frame.centre[k] = model.mean()[j];
    frame.weight[k] = 1 / std::sqrt(model.noise_variance()[j]);
    loadings.row(k) = frame.weight[k] * model.loadings().row(j);
  }
  return {std::move(frame), std::move(loadings), Matrix(), rows.rows()};
}

}  // namespace

void for_each_conditioned_tile(const LowRankGaussian& model, const Rows& rows, RecordSolver::Want want,
                               const Execution& execution,
                               const std::function<void(ConditionedTile&, Index)>& use) {
  require_columns(rows, model.columns());
  const Conditioner conditioner = conditioner_of(model, rows);
  const int workers = useful_workers(rows, conditioner.row_work(), conditioner.tile_bytes(), execution);
  std::vector<std::unique_ptr<ConditionedTile>> tiles(workers);
  for_each_tile(with_threads(execution, workers), rows.rows(), conditioner.tile_rows(),
                [&](Index first, Index count, int worker) {
                  if (!tiles[worker]) tiles[worker] = std::make_unique<ConditionedTile>(conditioner);
                  tiles[worker]->condition(rows.slice(first, count), first, want);
                  use(*tiles[worker], first);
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
    // Beyond this ratio, no digit of the noise survives beside the signal.
    if (noise_variance()[j] < 1e-30 * loadings().row(j).squaredNorm() || noise_variance()[j] < 0) {
      fail("the noise variance of column ", j, " is ", noise_variance()[j],
           ", which is too small for its loadings");
    }
  }
  if (findings().ranks.size() != findings().rank_evidence.size())
    fail("the model's ranks and their evidence differ in number");
  for (const Index column : findings().heywood_columns) {
    if (column < 0 || column >= columns())
      fail("the model lists a Heywood case in column ", column, ", which it lacks");
  }
}

LatentComponents LowRankGaussian::components() const {
  LatentComponents result{loadings().transpose(), loadings().colwise().squaredNorm(), {}};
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
  Matrix result = gram(loadings().transpose(), execution);
  result.diagonal() += noise_variance();
  return result;
}

Vector LowRankGaussian::log_density(const Rows& rows, const Execution& execution) const {
  std::vector<double> log_noise;
  double complete = 0;
  for (const double noise : noise_variance()) {
    if (noise > 0) complete += log_noise.emplace_back(std::log(2 * std::numbers::pi * noise));
  }
  Vector result(rows.rows());
  for_each_conditioned_tile(*this, rows, RecordSolver::Want::solution, execution,
                            [&](ConditionedTile& tile, Index first) {
                              Vector misfits = tile.distances() + tile.log_determinants();
                              if (tile.complete()) misfits.array() += complete;
                              for (Index k = 0; !tile.complete() && k < std::ssize(log_noise); ++k) {
                                for (Index i = 0; i < tile.rows(); ++i)
                                  misfits[i] += tile.is_gap(i, k) ? 0 : log_noise[k];
                              }
                              // Adding 0 turns the -0 of an empty row into 0.
                              result.segment(first, tile.rows()) = misfits.array() / -2 + 0.0;
                            });
  return result;
}

Matrix LowRankGaussian::transform(const Rows& rows, const Execution& execution) const {
  Matrix means = result_matrix(1, rows.rows(), rank(), "the transformed table");
  for_each_conditioned_tile(*this, rows, RecordSolver::Want::solution, execution,
                            [&](ConditionedTile& tile, Index first) {
                              means.middleRows(first, tile.rows()) = tile.means().leftCols(rank());
                            });
  return means;
}

LatentPosterior LowRankGaussian::posterior(const Rows& rows, const Execution& execution) const {
  LatentPosterior result{
      {}, result_matrix(1, rows.rows(), rank() * rank(), "a posterior covariance for each row")};
  result.means.resize(rows.rows(), rank());
  for_each_conditioned_tile(*this, rows, RecordSolver::Want::inverse, execution,
                            [&](ConditionedTile& tile, Index first) {
                              result.means.middleRows(first, tile.rows()) = tile.means().leftCols(rank());
                              for (Index i = 0; i < tile.rows(); ++i) {
                                const Matrix covariance = unpack_triangle(tile.covariance(i), rank());
                                std::copy_n(covariance.data(), covariance.size(),
                                            result.covariances.data() + (first + i) * covariance.size());
                              }
                            });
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
