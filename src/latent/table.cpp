#include "latent/table.h"

#include <cmath>

#include "compute/column_moments.h"
#include "compute/decompositions.h"
#include "compute/products.h"
#include "compute/screening.h"
#include "latent/covariance_pass.h"
#include "latent/records.h"

namespace lingauss {

LatentTable::LatentTable(const Dataset& data, bool standardize, Index widest_scatter,
                         const Execution& execution)
    : data_(&data), execution_(&execution) {
  ColumnMomentsPass pass(widest_scatter);
  warnings_ = run_screened(data, pass, execution);
  ColumnMoments moments = pass.take();
  rows_ = moments.rows;
  if (rows_ < 2)
    fail("the data has ", rows_ == 1 ? "1 sample" : "no rows", ", and a fit needs at least 2 rows");
  means_ = moments.origins + moments.means;
  frame_.width = means_.size();
  const Vector variances = moments.squares.cwiseQuotient(moments.counts);
  std::vector<Index> empty;
  for (Index j = 0; j < frame_.width; ++j) {
    if (moments.counts[j] == 0) {
      empty.push_back(j);
    } else if (!(variances[j] < 1e280) || !std::isfinite(means_[j])) {
      fail("the values of ", data.describe_column(j),
           " are too large: their squares overflow. Change its unit");
    }
    (standardize && variances[j] == 0 ? left_out_ : frame_.columns).push_back(j);
  }
  if (!empty.empty())
    fail("nothing is observed in ", describe(empty), ". A fit needs a value in every column");
  if (variances.maxCoeff() == 0) fail("every column is constant, so there is nothing to fit");

  const Index size = std::ssize(frame_.columns);
  const double mean_variance = variances.mean();
  frame_.centre = frame_.weight = counts_ = variances_ = Vector(size);
  for (Index k = 0; k < size; ++k) {
    const Index j = frame_.columns[k];
    const double unit = standardize ? variances[j] : mean_variance;
    if (unit < 1e-280) {
      fail("the values of ", data.describe_column(j),
           " are too small: their squares underflow. Change its unit");
    }
    frame_.centre[k] = means_[j];
    frame_.weight[k] = 1 / std::sqrt(unit);
    counts_[k] = moments.counts[j];
    variances_[k] = variances[j] / unit;
  }
  if (moments.scatter.size() == 0) return;
  // In place: no entry moves to a later position.
  covariance_ = std::move(moments.scatter);
  for (Index k = 0; k < size; ++k) {
    const double weight = frame_.weight[k] / static_cast<double>(rows_);
    for (Index l = 0; l <= k; ++l) {
      covariance_(k, l) = covariance_(frame_.columns[k], frame_.columns[l]) * weight * frame_.weight[l];
    }
  }
  covariance_.conservativeResize(size, size);
  mirror_lower(covariance_);
}

Index LatentTable::most_chosen_components() const {
  constexpr Index kAlwaysSafe = 10;
  const Eigen::ArrayXd shares = counts_ / static_cast<double>(rows_);
  const double few_cells = shares.sum() - 3 * std::sqrt((shares * (1 - shares)).sum());
  return std::min(most_components(), std::max(static_cast<Index>(few_cells), kAlwaysSafe));
}

void LatentTable::warn_of_limited_rank(Index rank, std::vector<std::string>& warnings) const {
  if (rank != most_chosen_components() || rank == most_components()) return;
  warnings.push_back(text("The search for the rank stopped at ", rank,
                          ", since some rows have hardly more observed cells. "
                          "The data may hold more components; give their number to go higher."));
}

void LatentTable::require_rank(Index components) const {
  if (components <= most_components()) return;
  fail("a rank of ", components, " is too high for ", rows_, " rows of ", size(), " feature(s)",
       left_out_.empty() ? "" : " that vary", ". It must be below both numbers, so at most ",
       most_components());
}

LatentTable LatentTable::varying_part() const {
  LatentTable part = *this;
  Index kept = 0;
  for (Index k = 0; k < size(); ++k) {
    if (variances_[k] == 0) continue;
    part.frame_.columns[kept] = frame_.columns[k];
    part.frame_.centre[kept] = frame_.centre[k];
    part.frame_.weight[kept] = frame_.weight[k];
    part.counts_[kept] = counts_[k];
    part.variances_[kept++] = variances_[k];
  }
  if (kept == size()) return part;
  part.frame_ = part.frame_.band(0, kept);
  part.counts_.conservativeResize(kept);
  part.variances_.conservativeResize(kept);
  part.covariance_.resize(0, 0);
  return part;
}

Factors LatentTable::with_constants(Factors varying) const {
  if (varying.mean.size() == size()) return varying;
  const bool by_column = varying.uncertainty.rows() > 1;
  Factors whole{Matrix::Zero(size(), varying.loadings.cols()), Vector::Zero(size()),
                Vector::Constant(size(), varying.noise[0]),
                by_column ? Matrix::Zero(size(), varying.uncertainty.cols()) : varying.uncertainty};
  for (Index k = 0, from = 0; k < size(); ++k) {
    if (variances_[k] == 0) continue;
    if (by_column) whole.uncertainty.row(k) = varying.uncertainty.row(from);
    whole.loadings.row(k) = varying.loadings.row(from);
    whole.mean[k] = varying.mean[from++];
  }
  return whole;
}

const Matrix& LatentTable::covariance() {
  if (has_covariance()) return covariance_;
  require_memory(8 * std::pow(static_cast<double>(size()), 2), text("the covariance of ", size(), " columns"),
                 "Give the number of components, and use the method 'em'");
  CovariancePass pass(frame_, Matrix());
  data_->run(pass, *execution_);
  covariance_ = pass.take();
  return covariance_ /= static_cast<double>(rows_);
}

Matrix LatentTable::times_covariance(const Matrix& rows) const {
  if (has_covariance()) return multiply(rows, covariance_, *execution_);
  CovariancePass pass(frame_, rows);
  data_->run(pass, *execution_);
  return pass.take() / static_cast<double>(rows_);
}

Spectrum LatentTable::rough_axes(Index count, std::uint64_t seed, const Vector& scales) {
  constexpr int kSteps = 3;
  if (count == 0) return {Vector(), Matrix(size(), 0)};
  if (size() <= kWidestCheapCovariance) covariance();
  const auto scaled = [&](Matrix rows) {
    if (scales.size() > 0) rows.array().rowwise() *= scales.transpose().array();
    return rows;
  };
  const Index block = search_block(count);
  require_memory(128 * static_cast<double>(block * size()), text("a search for ", count, " components"),
                 "Use fewer components");
  Random random(seed);
  const bool whole = size() <= kSteps * block;
  EigenSearch search(
      [&](const Matrix& rows) { return scaled(times_covariance(scaled(rows))); },
      whole ? Matrix(Matrix::Identity(size(), size())) : standard_normal(block, size(), random), count,
      *execution_);
  for (int step = 0; step < (whole ? 1 : kSteps); ++step) search.step();
  return {search.spectrum().values.head(count), search.spectrum().vectors.leftCols(count)};
}

std::string LatentTable::describe(const std::vector<Index>& columns) const {
  return describe_columns(*data_, columns);
}

LatentFit LatentTable::finish(LowRankGaussian::Kind kind, LatentEstimate estimate,
                              LatentFindings findings) const {
  Factors& factors = estimate.factors;
  const Index rank = factors.loadings.cols();
  Matrix signs = Matrix::Identity(rank + 1, rank + 1);
  signs.diagonal().head(rank) = canonical_signs(factors.loadings);
  transform_factors(factors, signs);

  const bool by_column = factors.uncertainty.rows() > 1;
  LowRankGaussian::Parameters model{
      kind,
      means_,
      Matrix::Zero(frame_.width, rank),
      Vector::Zero(frame_.width),
      by_column ? Matrix::Zero(frame_.width, triangle(rank + 1)) : factors.uncertainty,
      std::move(findings)};
  for (Index k = 0; k < size(); ++k) {
    const Index j = frame_.columns[k];
    const double scale = 1 / frame_.weight[k];
    model.mean[j] += scale * factors.mean[k];
    model.loadings.row(j) = scale * factors.loadings.row(k);
    model.noise_variance[j] = scale * scale * factors.noise[k];
    if (by_column) model.uncertainty.row(j) = factors.uncertainty.row(k);
  }

  const double log_jacobian = counts_.dot(frame_.weight.array().log().matrix());
  FitSummary summary;
  summary.warnings = warnings_;
  summary.rows = rows_;
  summary.iterations = static_cast<int>(estimate.history.size());
  summary.converged = estimate.converged;
  summary.log_likelihood = estimate.log_likelihood + log_jacobian;
  for (const double value : estimate.history) summary.log_likelihood_history.push_back(value + log_jacobian);
  if (!left_out_.empty()) {
    summary.warnings.push_back(text("The model leaves out what is constant: ", describe(left_out_),
                                    ". A gap there is filled with the constant."));
  }
  if (kind != LowRankGaussian::Kind::factor_analysis) warn_of_floored_noise(factors, summary.warnings);
  return {LowRankGaussian(std::move(model)), std::move(summary)};
}

void require_valid_options(std::optional<Index> components, double tolerance, int max_iterations) {
  if (components && *components < 0)
    fail("the number of components is ", *components, "; it cannot be negative");
  if (!(tolerance >= 0)) fail("the tolerance is ", tolerance, "; it must be 0 or more");
  if (max_iterations < 1) fail("the limit on iterations is ", max_iterations, "; it must be at least 1");
}

void turn_to_principal_axes(Factors& factors) {
  const Matrix whitened = factors.loadings.array().colwise() / factors.noise.array().sqrt();
  const Index rank = whitened.cols();
  Matrix turn = Matrix::Identity(rank + 1, rank + 1);
  turn.topLeftCorner(rank, rank) = symmetric_eigen(gram(whitened)).vectors;
  transform_factors(factors, turn);
}

void transform_factors(Factors& factors, const Matrix& transform) {
  const Index rank = transform.cols() - 1;
  const Matrix moved = multiply(factors.loadings, transform.topRows(transform.rows() - 1));
  factors.loadings = moved.leftCols(rank);
  factors.mean += moved.col(rank);
  if (factors.uncertainty.size() == 0) return;
  Matrix uncertainty(factors.uncertainty.rows(), triangle(rank + 1));
  for (Index j = 0; j < uncertainty.rows(); ++j) {
    const Matrix before = unpack_triangle(&factors.uncertainty(j, 0), transform.rows());
    pack_triangle(multiply(transform.transpose(), multiply(before, transform)), &uncertainty(j, 0));
  }
  factors.uncertainty = std::move(uncertainty);
}

void warn_of_floored_noise(const Factors& factors, std::vector<std::string>& warnings) {
  if (factors.noise[0] > 2 * kNoiseFloor) return;
  const double least = 100 * kNoiseFloor * static_cast<double>(factors.noise.size());
  const Index rank = (factors.loadings.colwise().squaredNorm().array() > least).count();
  warnings.push_back(
      text("The data has rank ", rank, ", so a model of rank ", factors.loadings.cols(),
           " leaves no noise. The noise variance is held at ", kNoiseFloor,
           " of the mean variance, and densities depend on that floor. Use fewer components, or "
           "standardize if the columns' scales differ widely."));
}

}  // namespace lingauss
