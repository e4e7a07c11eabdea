#include "identity/expectation.h"

#include <cmath>
#include <numbers>

#include "identity/gaps.h"

namespace lingauss {
namespace {

struct ExpectedSums {
  Matrix within;  // Its lower triangle.
  MeanGrouper between;
  double log_likelihood = 0;
  double samples = 0;
};

/// One identity: `count` complete rows whose u have the mean `mean`, and the rows `partials`.
void add_identity(const Vector& psi, Index count, const Vector& mean, const std::vector<PartialRow>& partials,
                  ExpectedSums& sums) {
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
  sums.samples += n;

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

  Matrix rows = Matrix::Zero(lost.rows() + 1, size + 1);
  rows.topLeftCorner(lost.rows(), size) = posterior.sum_spread() / n;
  rows.row(lost.rows()) << centre.transpose(), 1;
  sums.between.add(samples, 1, rows, kSerial);
}

}  // namespace

Expectation expect_gaps(const IdentityStatistics& statistics, const JointBayesian& model, double log_within,
                        const Execution& execution) {
  constexpr Index kTile = 32;
  const JointBayesian::Parameters& parameters = model.parameters();
  const Index size = model.directions();
  const auto members = statistics.gaps_by_identity();
  const Index tasks = tile_count(statistics.identities(), kTile);
  std::vector<ExpectedSums> parts(worker_count(execution, tasks),
                                  {Matrix::Zero(size, size), MeanGrouper(size)});
  parallel_for_fixed(execution, tasks, [&](Index task, int worker) {
    const Index first = task * kTile;
    const Index count = std::min(kTile, statistics.identities() - first);
    const Matrix centred =
        statistics.means().middleRows(first, count).rowwise() - parameters.mean.transpose();
    const Matrix means = multiply(centred, parameters.projection);
    for (Index k = first; k < first + count; ++k) {
      std::vector<PartialRow> partials;
      for (const Index i : members[k]) {
        PartialRow row = project_partial(model, statistics.rows_with_gaps().row(i).data());
        if (!row.empty) partials.push_back(std::move(row));
      }
      add_identity(parameters.between_variances, statistics.counts()[k], means.row(k - first), partials,
                   parts[worker]);
    }
  });

  ExpectedSums& sums = parts[0];
  for (const ExpectedSums& part : std::span(parts).subspan(1)) {
    sums.within += part.within;
    sums.between.merge(part.between);
    sums.log_likelihood += part.log_likelihood;
    sums.samples += part.samples;
  }
  mirror_lower(sums.within);
  const Matrix complete = statistics.scatter().project(parameters.projection, execution);
  const double normalizer = log_within + static_cast<double>(size) * std::log(2 * std::numbers::pi);
  return {{sums.within + complete, sums.between.finish()},
          sums.log_likelihood - (complete.trace() + sums.samples * normalizer) / 2};
}

}  // namespace lingauss
