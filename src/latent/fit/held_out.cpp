#include "latent/fit/held_out.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/parallel.h"
#include "latent/fit/left_out_rows.h"
#include "latent/fit/rank.h"
#include "latent/model/distance_test.h"
#include "linalg/packed.h"
#include "linalg/products.h"
#include "math/distributions.h"

namespace lingauss {
namespace {

constexpr Index kHeldOutFolds = 5;
/// They give the share that an interval holds to a third of a percent.
constexpr Index kScoredCells = 4096;

Index scored_cells_in_row(const LatentTable& table) {
  return tile_count(kScoredCells, table.sample().rows());
}

/// The cells' negative log density under Laplace's distribution at its best scale, less a constant. Intervals
/// get a scale of their own later, and a few wild cells should not choose the rank.
double prediction_loss(const RowScores& scores) {
  if (scores.cells.empty()) return std::numeric_limits<double>::infinity();
  const auto cells = static_cast<double>(scores.cells.size());
  return scores.log_deviations / cells +
         std::log(std::reduce(scores.cells.begin(), scores.cells.end()) / cells);
}

/// What deviations must be multiplied by for 95% intervals to hold that share of the cells. It is 1 unless
/// they fall short by two standard errors, so a model that suits its data keeps its exact intervals.
double deviation_scale_for(std::vector<double> scores) {
  constexpr double kTail = 0.05;
  const double reach = normal_quantile(1 - kTail / 2);
  const double expected = kTail * static_cast<double>(scores.size());
  const Index outside = std::ranges::count_if(scores, [&](double score) { return score > reach; });
  if (static_cast<double>(outside) <= expected + 2 * std::sqrt(expected * (1 - kTail))) return 1;
  const auto edge = scores.begin() + static_cast<Index>(expected);
  std::ranges::nth_element(scores, edge, std::greater());
  return *edge / reach;
}

/// In the table's coordinates: of all the rows where their covariance is at hand, and otherwise of the
/// sample, with its gaps drawn from the model. There are none if they would mostly be the model's own.
void add_eigenvalues(const LatentTable& table, const LowRankGaussian& model, LatentFindings& findings) {
  findings.eigenvalue_rows = table.rows();
  if (findings.eigenvalues.size() > 0) return;
  if (table.complete() && table.has_covariance() &&
      (table.size() <= kWidestCheapCovariance || table.is_covariance())) {
    findings.eigenvalues = symmetric_eigenvalues(table.known_covariance());
    return;
  }
  const Matrix& sample = table.sample();
  findings.eigenvalue_rows = 2 * table.observed_share() < 1 || sample.rows() < 2 ? 0 : sample.rows();
  if (findings.eigenvalue_rows == 0) return;
  const Execution execution = with_threads(table.execution(), table.execution().threads);
  Matrix drawn = table.complete() ? sample : model.sample_missing(sample, 1, 0, 0, execution);
  // In place: no cell moves to a later position.
  auto rows = drawn.leftCols(table.size());
  table.transform().load(drawn, rows);
  Vector mean = Vector::Zero(rows.cols());
  for (const auto row : rows.rowwise()) mean += row / static_cast<double>(rows.rows());
  rows.rowwise() -= mean.transpose();
  findings.eigenvalues = symmetric_eigenvalues(rows.rows() < rows.cols() ? gram(rows.transpose(), execution)
                                                                         : gram(rows, execution)) /
                         static_cast<double>(rows.rows());
}

}  // namespace

bool HeldOutCheck::has_few_rows(Index rank) const {
  constexpr double kAmpleCellsPerParameter =
      20;  // A row's leverage is then a twentieth, and enough to go by.
  return table_->options().diagnostics && rank > 0 && table_->rows() >= 2 * kHeldOutFolds &&
         cells_per_parameter(*table_, rank) < kAmpleCellsPerParameter;
}

bool HeldOutCheck::needs_folds(Index rank) const {
  return !table_->complete() && !table_->has_limits() && table_->sample().rows() == table_->rows() &&
         has_few_rows(rank);
}

/// None unless the table is complete and wide, and its columns share their noise.
std::vector<Distance> HeldOutCheck::exact_distances(const LowRankGaussian& model) {
  const LatentTable& table = *table_;
  if (kind_ == LowRankGaussian::Kind::factor_analysis || !table.complete() || table.is_covariance() ||
      table.rows() > table.size() || model.rank() > table.rows() - 3 || !has_few_rows(model.rank()))
    return {};
  if (outer_.size() == 0 && table.sample().rows() == table.rows()) {
    Matrix rows(table.rows(), table.size());
    table.transform().load(table.sample(), rows);
    outer_ = gram(rows.transpose(), table.execution()) / static_cast<double>(table.rows());
  }
  const double noise =
      model.noise_variance()[table.transform().columns[0]] * std::pow(table.transform().weight[0], 2);
  if (outer_.size() == 0 || noise <= 2 * kNoiseFloor) return {};
  const DistanceTest test(model);
  const Matrix found = left_out_distances(outer_, model.rank(), noise, table.execution(), outer_axes_);
  std::vector<Distance> distances;
  for (const auto row : found.rowwise())
    distances.push_back(test.distance(row[0], row[1], static_cast<double>(table.size())));
  return distances;
}

RowScores HeldOutCheck::scores_of_fold(Index fold, Index rank, const Execution& execution) const {
  constexpr double kRoughTolerance = 1e-4;
  constexpr int kRoughSteps = 30;
  const Matrix& sample = table_->sample();
  std::vector<Index> kept;
  std::vector<Index> held_out;
  for (Index i = 0; i < sample.rows(); ++i) (i % kHeldOutFolds == fold ? held_out : kept).push_back(i);
  std::vector<Index> varying;
  for (const Index j : table_->transform().columns) {
    const Vector cells = sample(kept, j);
    if (cells.minCoeff<Eigen::PropagateNumbers>() < cells.maxCoeff<Eigen::PropagateNumbers>())
      varying.push_back(j);
  }
  if (varying.empty()) return {};
  const Matrix training = sample(kept, varying);
  const Dataset data(training);
  LatentTable table(data, {.standardize = table_->is_standardized()}, execution);
  LatentEstimate estimate =
      refit_(table, std::min(rank, table.most_components()), {kRoughTolerance * table.cells(), kRoughSteps});
  if (!std::isfinite(estimate.log_likelihood)) return {};
  return score_rows(table.finish(kind_, std::move(estimate), {}).model, sample(held_out, varying),
                    scored_cells_in_row(*table_), std::nullopt, execution);
}

void HeldOutCheck::add_folds(Trial& trial, Index folds) const {
  // Multiply-adds of a step. Under this, a fit hardly gains from threads and is over too soon to need
  // cancelling, so the folds go side by side.
  constexpr Index kMostBriefWork = 20'000'000;
  const Execution& execution = table_->execution();
  const bool side_by_side =
      folds - trial.folds > 1 && table_->sample().size() * triangle(trial.rank + 1) <= kMostBriefWork;
  const Execution quiet = with_threads(execution, execution.threads);
  std::vector<RowScores> scores(folds - trial.folds);
  parallel_for(side_by_side ? quiet : kSerial, std::ssize(scores), [&](Index k, int worker) {
    if (worker == 0) poll(execution, {"Folds", trial.folds + k, folds});
    scores[k] = scores_of_fold(trial.folds + k, trial.rank, side_by_side ? kSerial : quiet);
  });
  for (const RowScores& own : scores) trial.scores.append(own);
  trial.folds = folds;
}

Index HeldOutCheck::checked_rank(Index rank) {
  constexpr Index kAmpleRows = 100;  // Ranks meet on the same cells, so few tell them apart.
  if (!needs_folds(rank)) return rank;
  const Index folds = std::min(kHeldOutFolds, tile_count(kAmpleRows * kHeldOutFolds, table_->rows()));
  best_ = {.rank = rank};
  add_folds(best_, folds);
  while (best_.rank > 1) {
    Trial lower{.rank = 3 * best_.rank / 4};
    add_folds(lower, folds);
    if (!(prediction_loss(lower.scores) < prediction_loss(best_.scores))) break;
    best_ = std::move(lower);
  }
  return best_.rank;
}

RowScores HeldOutCheck::scores_of(const LowRankGaussian& model) {
  const Index rank = model.rank();
  if (best_.rank != rank) best_ = {.rank = rank};
  if (needs_folds(rank)) {
    add_folds(best_, kHeldOutFolds);
  } else if (!table_->is_covariance() && table_->sample().rows() > 0) {
    // As many complete rows as would give each parameter the same number of cells.
    const auto terms = static_cast<double>(rank + 1);
    const double rows = std::min(cells_per_parameter(*table_, rank) * terms, table_->counts().mean());
    return score_rows(model, table_->sample(), scored_cells_in_row(*table_), std::max(rows, terms + 1),
                      table_->execution());
  }
  return std::move(best_.scores);
}

LatentFit HeldOutCheck::finish(LatentEstimate estimate, LatentFindings findings, const Matrix& correlations) {
  LatentFit fit = table_->finish(kind_, std::move(estimate), std::move(findings), correlations);
  LowRankGaussian::Parameters checked = fit.model.parameters();
  checked.possible_values = table_->possible_values();
  if (table_->options().diagnostics) {
    RowScores scores = scores_of(fit.model);
    if (std::vector<Distance> exact = exact_distances(fit.model); !exact.empty())
      scores.rows = std::move(exact);
    checked.held_out_distances = DistanceDistribution::of(std::move(scores.rows));
    // Beside limits, the observed cells are the high ones and no sample of the gaps.
    if (!table_->has_limits()) checked.deviation_scale = deviation_scale_for(std::move(scores.cells));
    add_eigenvalues(*table_, fit.model, checked.findings);
  }
  Vector& values = checked.findings.eigenvalues;
  const double unit = table_->is_standardized() ? 1 : std::pow(table_->transform().weight[0], -2);
  const Index most = std::max<Index>(checked.findings.eigenvalue_rows - 1, 0);
  values = unit * values.head(std::min(values.size(), most)).cwiseMax(0.0).eval();
  return {LowRankGaussian(std::move(checked)), std::move(fit.summary)};
}

}  // namespace lingauss
