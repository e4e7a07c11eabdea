#include "identity/expected_moments.h"

#include <cmath>
#include <numbers>

#include "compute/reduction.h"
#include "identity/gap_posterior.h"
#include "identity/gaps.h"

namespace lingauss {
namespace {

/// Of the identities with gaps, apart from the scatter of their complete rows.
struct ExpectedSums {
  explicit ExpectedSums(Index size) : within(Matrix::Zero(size, size)), between(size) {}

  Matrix within;  // Its lower triangle.
  MeanGrouper between;
  /// Without the normaliser of N(0, W).
  double log_likelihood = 0;
  double samples = 0;

  void merge(const ExpectedSums& other) {
    within += other.within;
    between.merge(other.between);
    log_likelihood += other.log_likelihood;
    samples += other.samples;
  }

  /// An identity's mean, and rows whose outer products sum to that mean's covariance.
  void add_mean(Index count, const Vector& mean, const Eigen::Ref<const Matrix>& spread) {
    Matrix rows = Matrix::Zero(spread.rows() + 1, mean.size() + 1);
    rows.topLeftCorner(spread.rows(), mean.size()) = spread;
    rows.row(spread.rows()) << mean.transpose(), 1;
    between.add(count, 1, rows, kSerial);
    samples += static_cast<double>(count);
  }
};

/// For a model that keeps every direction. `within` is summed in the columns' coordinates, where gaps are
/// sparse. The identity has `count` complete rows with the mean `mean`, and the rows `rows`.
void add_by_precision(const PrecisionForm& model, Index count, const Vector& mean, Matrix rows,
                      ExpectedSums& sums) {
  const Index samples = count + rows.rows();
  if (samples == 0) return;
  const auto n = static_cast<double>(samples);
  const GapPosterior posterior(model, count, mean, std::move(rows));
  const Matrix deviations = posterior.deviations();
  const Vector centre = multiply_vector(model.projection.transpose(), posterior.mean());
  add_gram(deviations, sums.within);
  posterior.add_uncertainty(sums.within);
  sums.add_mean(samples, centre, posterior.mean_spread());
  const double distance = multiply(deviations, model.projection).squaredNorm() +
                          (n * centre.array().square() / (1 + n * model.psi.array())).sum();
  sums.log_likelihood += posterior.log_volume() - (distance + log_growth(model.psi, n)) / 2;
}

/// For a model of fewer directions than columns, in whose coordinates everything is. A row costs no more than
/// the directions allow, however many gaps it has. The `count` complete rows have the mean `mean`.
void add_in_subspace(const Vector& psi, Index count, const Vector& mean,
                     const std::vector<PartialRow>& partials, ExpectedSums& sums) {
  const Index size = psi.size();
  const Index samples = count + std::ssize(partials);
  if (samples == 0) return;
  const auto n = static_cast<double>(samples);
  Vector sum = count * mean;
  Matrix lost(0, size);
  sums.log_likelihood -= count * mean.squaredNorm() / 2;
  for (const PartialRow& row : partials) {
    sum += row.seen;
    lost = join_lost(lost, row.lost);
    sums.log_likelihood += row.log_weight - row.seen.squaredNorm() / 2;
  }
  const IdentityPosterior posterior(psi, n, sum, lost);
  sums.log_likelihood += posterior.evidence();

  Matrix expected(std::ssize(partials) + 1, size);
  const Matrix spread = posterior.spread();
  Vector centre = count * mean;
  for (Index i = 0; i < std::ssize(partials); ++i) {
    const Matrix& hidden = partials[i].lost;
    expected.row(i) = posterior.expected(partials[i]);
    centre += expected.row(i);
    // The row's u has the covariance Q'(I + Q Cov(identity) Q')Q.
    Matrix inner =
        gram(multiply(spread, hidden.transpose())) + Matrix::Identity(hidden.rows(), hidden.rows());
    const Matrix weighted = hidden * posterior.variances().cwiseSqrt().asDiagonal();
    add_gram(weighted.transpose(), inner);
    const Matrix lower = cholesky(std::move(inner));
    add_gram(multiply(lower.transpose(), hidden), sums.within);
  }
  centre /= n;
  expected.topRows(std::ssize(partials)).rowwise() -= centre.transpose();
  expected.bottomRows(1) = std::sqrt(static_cast<double>(count)) * (mean - centre).transpose();
  add_gram(expected, sums.within);
  add_gram(posterior.sum_spread(), sums.within, -1 / n);
  sums.add_mean(samples, centre, Matrix(posterior.sum_spread() / n));
}

}  // namespace

GapEStep::GapEStep(const IdentityStatistics& statistics, const Execution& execution)
    : statistics_(statistics),
      members_(statistics.gaps_by_identity()),
      origin_(average_identity(statistics)) {
  constexpr Index kTile = 1024;
  const Index columns = statistics.columns();
  std::map<Index, std::vector<Index>> by_size;
  for (Index k = 0; k < statistics.identities(); ++k) {
    if (!members_[k].empty()) {
      with_gaps_.push_back(k);
    } else if (statistics.counts()[k] > 0) {
      by_size[statistics.counts()[k]].push_back(k);
    }
  }
  MeanGrouper grouper(columns);
  for (const auto& [samples, slots] : by_size) {
    for (Index first = 0; first < std::ssize(slots); first += kTile) {
      const auto tile = std::span(slots).subspan(first, std::min(kTile, std::ssize(slots) - first));
      Matrix rows = Matrix::Ones(std::ssize(tile), columns + 1);
      rows.leftCols(columns) = statistics.means()(tile, Eigen::all).rowwise() - origin_.transpose();
      grouper.add(samples, rows.rows(), rows, execution);
    }
  }
  complete_ = grouper.finish();
}

ExpectedMoments GapEStep::operator()(const JointBayesian& model, double log_within,
                                     const Execution& execution) const {
  const JointBayesian::Parameters& parameters = model.parameters();
  const Vector& psi = parameters.between_variances;
  const auto rows = statistics_.rows_with_gaps();
  std::optional<PrecisionForm> precision;
  if (!with_gaps_.empty() && PrecisionForm::suits(model)) precision.emplace(model);

  const auto add_identity = [&](Index k, ExpectedSums& sums) {
    const Index count = statistics_.counts()[k];
    const Vector mean = statistics_.means().row(k);
    if (precision) {
      add_by_precision(*precision, count, mean(precision->columns),
                       precision->observed_rows(rows, members_[k]), sums);
      return;
    }
    std::vector<PartialRow> partials;
    for (const Index i : members_[k]) {
      PartialRow row = project_partial(model, rows.row(i).data());
      if (!row.empty) partials.push_back(std::move(row));
    }
    add_in_subspace(psi, count, multiply_vector(parameters.projection.transpose(), mean - parameters.mean),
                    partials, sums);
  };
  constexpr Index kTile = 16;
  ExpectedSums sums = sum_tiles(execution, std::ssize(with_gaps_), kTile, ExpectedSums(psi.size()),
                                [&](ExpectedSums& own, Index first, Index count) {
                                  for (Index at = first; at < first + count; ++at)
                                    add_identity(with_gaps_[at], own);
                                });
  mirror_lower(sums.within);
  if (precision) {
    sums.within = multiply(precision->projection.transpose(),
                           multiply(sums.within, precision->projection, execution), execution);
  }

  ExpectedMoments result{
      {statistics_.scatter().project(parameters.projection, execution),
       complete_.transformed(parameters.mean - origin_, parameters.projection, execution)}};
  const double normalizer = log_within + static_cast<double>(psi.size()) * std::log(2 * std::numbers::pi);
  result.log_likelihood = log_likelihood(result.moments, {.psi = psi, .log_within = log_within}) +
                          sums.log_likelihood - sums.samples * normalizer / 2;
  result.moments.within += sums.within;
  result.moments.between.append(sums.between.finish());
  return result;
}

}  // namespace lingauss
