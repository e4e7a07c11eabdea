#include "latent/fit/table.h"

#include <cmath>
#include <numbers>

#include "latent/e_step/covariance_pass.h"
#include "latent/fit/covariance_input.h"
#include "latent/fit/fit_warnings.h"
#include "latent/fit/units.h"
#include "linalg/packed.h"
#include "linalg/products.h"
#include "table/detection_curve.h"
#include "table/screening.h"
#include "table/survey_pass.h"

namespace lingauss {

namespace {

/// Two thousand rows show the p-values' 1% level, and two hundred still hint at it. The cells keep the work
/// on them far below that of a large fit.
constexpr RowSamplePass::Size kSurveySample{
    .least_rows = 200, .most_rows = 2000, .most_cells = Index{1} << 18, .cell_limit = Index{1} << 21};

/// A latent model's fills keep to these, and are not rounded: a mean between two ratings is the better guess.
/// The screen's `profiles` are of only some rows of a large table, and it has none of genotypes.
PossibleValues column_bounds(const ColumnMoments& moments, std::vector<ColumnProfile> profiles) {
  constexpr Index kLeastMeanRepeats = 4;
  profiles.resize(moments.counts.size());
  for (Index j = 0; j < moments.counts.size(); ++j) {
    std::vector<ValueCount>& ends = profiles[j].ends;
    profiles[j].count = static_cast<Index>(moments.counts[j]);
    profiles[j].is_whole = false;
    if (profiles[j].count == 0) continue;
    if (ends.empty() || ends.front().value > moments.lowest[j])
      ends.insert(ends.begin(), {moments.lowest[j], 1});
    if (ends.back().value < moments.highest[j]) ends.push_back({moments.highest[j], 1});
  }
  PossibleValues bounds = possible_values(profiles);
  for (Index j = 0; j < moments.counts.size(); ++j) {
    // The ends list all the values of a short scale.
    const Index levels = std::ssize(profiles[j].ends);
    if (levels < 2 || levels >= Index{2} * ColumnSketch::kEndValues ||
        profiles[j].count < kLeastMeanRepeats * levels)
      continue;
    bounds.floors[j] = moments.lowest[j];
    bounds.ceilings[j] = moments.highest[j];
  }
  return bounds;
}

void refuse_what_is_no_sample(const EdgeRows& edges, const ColumnMoments& moments) {
  const Message trusting = message(", give ", mention::flag("trust_input", true));
  if (edges.is_covariance(moments)) {
    fail(
        "the table is a correlation or covariance matrix, and its rows are no samples. PPCA and factor "
        "analysis "
        "fit one, given its number of rows as ",
        mention::option("n_observations"), ". To take them for samples", trusting);
  }
  if (const Message found = edges.summary_rows(moments); !found.empty()) {
    fail(found, mention::offer("skip_rows", "leaves out rows, numbered as in a spreadsheet"),
         ". To take it for a sample", trusting);
  }
}

}  // namespace

ColumnMoments LatentTable::survey() {
  if (options_.observations) {
    CovarianceInput input = read_covariance(*data_, *options_.observations, kWidestCovariance, *execution_);
    sample_ = std::make_shared<Matrix>(std::move(input.sample));
    return std::move(input.moments);
  }
  const bool needs_sample = options_.diagnostics || !options_.standardize.has_value();
  RowSamplePass::Size size = needs_sample ? kSurveySample : RowSamplePass::Size();
  if (options_.chooses_rank && options_.diagnostics) size.most_cells = size.cell_limit / 2;
  SurveyPass pass(options_.widest_scatter, size);
  ScreenedPass screened(pass);
  // A fit within a fit wants nothing of the screen.
  const bool is_screened = !options_.trust_input || options_.keep_support;
  data_->run(is_screened ? static_cast<Pass&>(screened) : pass, *execution_);
  ColumnMoments moments = pass.moments.take();
  if (!options_.trust_input) refuse_what_is_no_sample(pass.edges, moments);
  ScreenReport report = checked_report(*data_, screened, {.trust_input = options_.trust_input});
  input_warnings_ = std::move(report.suspicions);
  if (options_.keep_support && moments.rows > 0)
    possible_values_ = column_bounds(moments, std::move(report.columns));
  sample_ = std::make_shared<Matrix>(pass.sample.take().values);
  return moments;
}

void LatentTable::choose_scale(const ColumnMoments& moments) {
  if (options_.standardize.has_value()) {
    is_standardized_ = *options_.standardize;
    if (!is_standardized_) mixed_units_ = mixed_units_warning(*data_, moments);
  } else if (const Message found = different_units(*data_, moments, sample(), *execution_); !found.empty()) {
    is_standardized_ = true;
    input_warnings_.push_back(message("The columns were standardised, since ", found,
                                      ". Results are in the data's own units. To choose, give ",
                                      mention::flag("standardize", true), " or ",
                                      mention::flag("standardize", false), "."));
  }
}

LatentTable::LatentTable(const Dataset& data, TableOptions options, const Execution& execution)
    : data_(&data), execution_(&execution), options_(std::move(options)) {
  constexpr double kLargestVariance = 1e280;  // Leaves room for sums over any table.
  ColumnMoments moments = survey();
  rows_ = moments.rows;
  if (rows_ < 2)
    fail("the data has ", rows_ == 1 ? "1 sample" : "no rows", ", and a fit needs at least 2 rows");
  means_ = moments.origins + moments.means;
  if (!is_covariance()) {
    observed_range_.resize(2, means_.size());
    observed_range_ << moments.lowest.transpose(), moments.highest.transpose();
  }
  rows_by_cells_ = std::move(moments.rows_by_cells);
  transform_.width = means_.size();
  const Vector variances = moments.squares.cwiseQuotient(moments.counts);
  std::vector<Index> empty;
  for (Index j = 0; j < transform_.width; ++j) {
    if (moments.counts[j] == 0) {
      empty.push_back(j);
    } else if (!(variances[j] < kLargestVariance) || !std::isfinite(means_[j])) {
      fail("the values of ", data.describe_column(j),
           " are too large: their squares overflow. Change its unit");
    }
  }
  if (!empty.empty())
    fail("nothing is observed in ", describe_columns(data, empty), ". A fit needs a value in every column",
         mention::offer("skip_empty_columns", "leaves out empty columns"));
  if (variances.maxCoeff() == 0) fail("every column is constant, so there is nothing to fit");
  choose_scale(moments);
  for (Index j = 0; j < transform_.width; ++j)
    (is_standardized_ && variances[j] == 0 ? left_out_ : transform_.columns).push_back(j);

  observed_counts_ = moments.counts;
  const DetectionLimit limit =
      is_covariance() ? options_.detection_limit : with_detection_curve(options_.detection_limit, moments);
  detection_limits_ = limit.for_columns(moments.lowest);
  detection_edges_ = limit.edges;
  has_limits_ = moments.has_limits;
  for (Index j = 0; j < detection_limits_.size(); ++j)
    has_limits_ |= !std::isnan(detection_limits_[j]) && moments.counts[j] < static_cast<double>(rows_);
  if (limit.edges.widths.size() == 0) {
    input_warnings_.push_back(detection_limit_warning(data, moments, detection_limits_));
  } else if (!possible_values_.empty()) {  // What was detected shows no floor.
    possible_values_.floors = detection_limits_.array().isNaN().select(possible_values_.floors, -HUGE_VAL);
  }

  const Index size = std::ssize(transform_.columns);
  const double mean_variance = variances.mean();
  transform_.centre = transform_.weight = counts_ = variances_ = Vector(size);
  for (Index k = 0; k < size; ++k) {
    const Index j = transform_.columns[k];
    const double unit = is_standardized_ ? variances[j] : mean_variance;
    if (unit < 1 / kLargestVariance) {
      fail("the values of ", data.describe_column(j),
           " are too small: their squares underflow. Change its unit");
    }
    transform_.centre[k] = means_[j];
    transform_.weight[k] = 1 / std::sqrt(unit);
    counts_[k] = moments.counts[j];
    variances_[k] = variances[j] / unit;
  }
  if (moments.scatter.size() == 0) return;
  // In place: no entry moves to a later position.
  covariance_ = std::move(moments.scatter);
  for (Index k = 0; k < size; ++k) {
    const double weight = transform_.weight[k] / static_cast<double>(rows_);
    for (Index l = 0; l <= k; ++l) {
      covariance_(k, l) =
          covariance_(transform_.columns[k], transform_.columns[l]) * weight * transform_.weight[l];
    }
  }
  covariance_.conservativeResize(size, size);
  mirror_lower(covariance_);
}

double LatentTable::sum_over_rows(const std::function<double(double)>& function) const {
  if (complete()) return static_cast<double>(rows_) * function(static_cast<double>(size()));
  const auto width = static_cast<double>(transform_.width);
  const double share = cells() / rows_by_cells_.dot(Vector::LinSpaced(transform_.width + 1, 0, width));
  double sum = 0;
  for (Index k = 0; k < rows_by_cells_.size(); ++k) {
    if (rows_by_cells_[k] > 0)
      sum +=
          rows_by_cells_[k] * function(std::min(share * static_cast<double>(k), static_cast<double>(size())));
  }
  return sum;
}

void LatentTable::require_rank(Index components) const {
  if (components <= most_components()) return;
  fail("a rank of ", components, " is too high for ", rows_, " rows of ", size(), " feature(s)",
       left_out_.empty() ? "" : " that vary", ". It must be below both numbers, so at most ",
       most_components());
}

LatentTable LatentTable::part(const std::vector<Index>& kept) const {
  LatentTable part = *this;
  if (std::ssize(kept) == size()) return part;
  part.transform_ = {transform_.width, {}, transform_.centre(kept), transform_.weight(kept)};
  for (const Index k : kept) part.transform_.columns.push_back(transform_.columns[k]);
  part.counts_ = counts_(kept);
  part.variances_ = variances_(kept);
  if (has_covariance()) part.covariance_ = covariance_(kept, kept);
  return part;
}

LatentTable LatentTable::varying_part() const {
  std::vector<Index> varying;
  for (Index k = 0; k < size(); ++k) {
    if (variances_[k] > 0) varying.push_back(k);
  }
  return part(varying);
}

Factors LatentTable::extend(const LatentTable& part, Factors factors) const {
  if (part.size() == size()) return factors;
  const bool by_column = factors.uncertainty.rows() > 1;
  const bool shared = (factors.noise.array() == factors.noise[0]).all();
  Factors whole{Matrix::Zero(size(), factors.rank()), Vector::Zero(size()),
                Vector::Constant(size(), shared ? factors.noise[0] : factors.noise.mean()),
                by_column ? Matrix::Zero(size(), factors.uncertainty.cols()) : factors.uncertainty};
  for (Index k = 0, from = 0; from < part.size(); ++k) {
    if (transform_.columns[k] != part.transform_.columns[from]) continue;
    if (by_column) whole.uncertainty.row(k) = factors.uncertainty.row(from);
    whole.loadings.row(k) = factors.loadings.row(from);
    whole.noise[k] = factors.noise[from];
    whole.mean[k] = factors.mean[from++];
  }
  return whole;
}

const Matrix& LatentTable::covariance() {
  if (has_covariance()) return covariance_;
  require_memory(8 * std::pow(static_cast<double>(size()), 2), text("the covariance of ", size(), " columns"),
                 message("Give the number of components, and use ", mention::option("method", "em")));
  CovariancePass pass(transform_, Matrix());
  data_->run(pass, *execution_);
  covariance_ = pass.take();
  return covariance_ /= static_cast<double>(rows_);
}

Matrix LatentTable::times_covariance(const Matrix& rows) const {
  if (has_covariance()) return multiply(rows, covariance_, *execution_);
  CovariancePass pass(transform_, rows);
  data_->run(pass, *execution_);
  return pass.take() / static_cast<double>(rows_);
}

Spectrum LatentTable::rough_axes(Index count, std::uint64_t seed, const Vector& scales) {
  constexpr int kSteps = 3;  // EM refines what they leave.
  if (count == 0) return {Vector(), Matrix(size(), 0)};
  const auto scaled = [&](Matrix rows) {
    if (scales.size() > 0) rows.array().rowwise() *= scales.transpose().array();
    return rows;
  };
  const Index block = search_block(count);
  // For a few axes of a wide table, the passes cost less than even a small covariance.
  constexpr Index kColumnsForBlockRow = 16;
  if (size() <= kWidestCheapCovariance && (size() <= rows_ || size() <= kColumnsForBlockRow * block))
    covariance();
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

ColumnTransform LatentTable::whitening(const Factors& factors) const {
  ColumnTransform whitening = transform_;
  whitening.centre += factors.mean.cwiseQuotient(transform_.weight);
  whitening.weight.array() /= factors.noise.array().sqrt();
  return whitening;
}

double LatentTable::log_likelihood(const Factors& factors, double misfit) const {
  return -(misfit + counts_.dot((2 * std::numbers::pi * factors.noise).array().log().matrix())) / 2;
}

void LatentTable::require_rows(double seen) const {
  if (seen != static_cast<double>(rows_))
    fail("the data changed while it was being read: it had ", rows_, " rows at first");
}

Message LatentTable::describe(std::vector<Index> coordinates) const {
  for (Index& k : coordinates) k = transform_.columns[k];
  return describe_columns(*data_, coordinates);
}

LatentFit LatentTable::finish(LowRankGaussian::Kind kind, LatentEstimate estimate, LatentFindings findings,
                              const Matrix& correlations) const {
  Factors& factors = estimate.factors;
  const Index rank = factors.rank();
  if (!std::isfinite(estimate.log_likelihood))
    fail("the fit broke down: its log-likelihood is not a number. Use fewer components");
  if (correlations.size() == 0) {
    turn_factors(factors, canonical_signs(factors.loadings).asDiagonal());
  } else {
    Matrix pattern = factors.loadings.transpose();
    solve_lower_transposed(cholesky(correlations), pattern);
    factors.loadings = pattern.transpose();
  }
  findings.observed_range = observed_range_;
  findings.observed_counts = observed_counts_;

  const bool by_column = factors.uncertainty.rows() > 1;
  LowRankGaussian::Parameters model{
      kind,
      means_,
      Matrix::Zero(transform_.width, rank),
      Vector::Zero(transform_.width),
      by_column ? Matrix::Zero(transform_.width, triangle(rank + 1)) : factors.uncertainty,
      std::move(findings),
      detection_limits_,
      correlations};
  model.detection_edges = detection_edges_;
  for (Index k = 0; k < size(); ++k) {
    const Index j = transform_.columns[k];
    const double scale = 1 / transform_.weight[k];
    model.mean[j] += scale * factors.mean[k];
    model.loadings.row(j) = scale * factors.loadings.row(k);
    model.noise_variance[j] = scale * scale * factors.noise[k];
    if (by_column) model.uncertainty.row(j) = factors.uncertainty.row(k);
  }

  FitSummary summary;
  summary.rows = rows_;
  summary.iterations = static_cast<int>(estimate.history.size());
  summary.converged = estimate.termination == Termination::converged;
  const double change_of_units = log_jacobian();
  summary.log_likelihood = estimate.log_likelihood + change_of_units;
  for (const double value : estimate.history)
    summary.log_likelihood_history.push_back(value + change_of_units);
  std::vector<Message>& warnings = summary.warnings = input_warnings_;
  if (!left_out_.empty()) {
    warnings.push_back(
        message("The model leaves out what is observed only once or is constant: ",
                describe_columns(*data_, left_out_),
                ". A gap there is filled with that one value, and its deviation of 0 means nothing."));
  }
  // Beside a huge column the others' noise lies under the floor, whatever the data's rank.
  if (kind != LowRankGaussian::Kind::factor_analysis)
    warnings.push_back(has_mixed_units() ? mixed_units_ : floored_noise_warning(factors));
  warnings.insert(warnings.end(), estimate.warnings.begin(), estimate.warnings.end());
  if (estimate.termination == Termination::failed) {
    warnings.emplace_back(
        "A step of the fit failed numerically, so more steps would not help. The model is the best one "
        "reached. Use fewer components.");
  }
  std::erase(warnings, Message());
  return {LowRankGaussian(std::move(model)), std::move(summary)};
}

void require_valid_options(std::optional<Index> components, double tolerance, int max_iterations) {
  if (components && *components < 0)
    fail("the number of components is ", *components, "; it cannot be negative");
  if (!(tolerance >= 0)) fail("the tolerance is ", tolerance, "; it must be 0 or more");
  if (max_iterations < 1) fail("the limit on iterations is ", max_iterations, "; it must be at least 1");
}

}  // namespace lingauss
