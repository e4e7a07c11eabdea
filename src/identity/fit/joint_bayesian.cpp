#include "lingauss/joint_bayesian.h"

#include <cmath>

#include "base/random.h"
#include "identity/fit/expected_moments.h"
#include "identity/sets/diagonal_form.h"
#include "identity/sets/gap_patterns.h"
#include "identity/sets/gaps.h"

namespace lingauss {
namespace {

/// factor diag(weights) factor', for weights that are not negative.
Matrix weighted_outer(const Matrix& factor, const Vector& weights) {
  require_memory(8.0 * factor.rows() * factor.rows(), text("a dense matrix of ", factor.rows(), " columns"),
                 "Scoring needs none, and transform gives the model's own coordinates");
  const Matrix scaled = factor * weights.cwiseSqrt().asDiagonal();
  return gram(scaled.transpose());
}

Vector row_lengths(const Matrix& basis) {
  return basis.rowwise().norm().unaryExpr([](double length) { return length > 0 ? length : 1.0; });
}

void check_parameters(const JointBayesian::Parameters& parameters) {
  const auto& [mean, projection, basis, psi, deviations] = parameters;
  if (psi.size() == 0 || psi.size() > mean.size() || projection.rows() != mean.size() ||
      projection.cols() != psi.size() || basis.rows() != mean.size() || basis.cols() != psi.size() ||
      deviations.size() != mean.size()) {
    fail("the model's parts do not fit: a mean of ", mean.size(), ", a projection of ", projection.rows(),
         " x ", projection.cols(), " and ", psi.size(), " variances");
  }
  if (!mean.allFinite() || !projection.allFinite() || !basis.allFinite() || !psi.allFinite() ||
      !deviations.allFinite()) {
    fail("the model holds a value that is not finite");
  }
  if (psi.minCoeff() < 0 || deviations.minCoeff() <= 0 ||
      !std::is_sorted(psi.begin(), psi.end(), std::greater())) {
    fail("the model's variances must descend, and none may be negative");
  }
}

}  // namespace

JointBayesian::JointBayesian(Parameters parameters) {
  check_parameters(parameters);
  State state{std::move(parameters)};
  const Matrix& projection = state.parameters.projection;
  state.projection_float32 = projection.cast<float>();
  for (Index j = 0; j < projection.rows(); ++j) state.used.push_back((projection.row(j).array() != 0).any());
  state.used_columns = std::ranges::count(state.used, true);
  if (state.used_columns < projection.cols()) fail("the model's projection is singular");
  state.rank = (state.parameters.between_variances.array() > 0).count();
  state_ = std::make_shared<const State>(std::move(state));
}

JointBayesian JointBayesian::with_record(const RowRecord& record) const {
  const bool lengths_fit =
      record.least_length >= 0 && std::isfinite(record.least_length + record.most_length) &&
      (record.most_length == 0 || (record.least_length > 0 && record.most_length >= record.least_length));
  if (!lengths_fit || !(record.far_deviations > 0))
    fail("the model's record of its training rows is not valid");
  JointBayesian changed = *this;
  changed.record_ = record;
  return changed;
}

JointBayesian JointBayesian::from_covariances(const Vector& mean, const Matrix& between,
                                              const Matrix& within) {
  const Index size = mean.size();
  if (size == 0 || between.rows() != size || between.cols() != size || within.rows() != size ||
      within.cols() != size) {
    fail("both covariances must be ", size, " x ", size, ", to fit the mean");
  }
  return to_model(diagonalize(mean, between, within), within.diagonal().cwiseSqrt());
}

JointBayesian JointBayesian::from_projection(const Vector& mean, const Matrix& projection,
                                             const Vector& between_variances) {
  const Index size = mean.size();
  if (size == 0 || projection.rows() != size || projection.cols() != size ||
      between_variances.size() != size) {
    fail("the model's parts do not fit: a mean of ", size, ", a transform of ", projection.cols(), " x ",
         projection.rows(), " and ", between_variances.size(), " variances");
  }
  if (!between_variances.allFinite() || !projection.allFinite())
    fail("the model holds a value that is not finite");
  std::vector<Index> order(size);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order,
                           [&](Index a, Index b) { return between_variances[a] > between_variances[b]; });
  const Matrix sorted = projection(Eigen::all, order);
  // The basis is V'^-1, which from V = D Q R is D^-1 Q R'^-1. D takes out the columns' units.
  const Vector unscale = row_lengths(sorted).cwiseInverse();
  const Matrix balanced = unscale.asDiagonal() * sorted;
  const auto [orthogonal, upper] = thin_qr(balanced);
  constexpr double kRounding = 1e-14;
  if ((upper.diagonal().array().abs() <= kRounding * row_lengths(balanced.transpose()).array()).any()) {
    fail("the model's transform is singular");
  }
  Matrix inverse = orthogonal.transpose();
  solve_lower_transposed(upper.transpose(), inverse);
  const Matrix basis = unscale.asDiagonal() * inverse.transpose();
  return JointBayesian({mean, sorted, basis, between_variances(order), row_lengths(basis)});
}

Matrix JointBayesian::between_covariance() const {
  return weighted_outer(parameters().basis, parameters().between_variances);
}

Matrix JointBayesian::within_covariance() const {
  return weighted_outer(parameters().basis, Vector::Ones(directions()));
}

JointBayesian::PairForm JointBayesian::pair_form() const {
  const auto psi = parameters().between_variances.array();
  const Vector cross = psi / (1 + 2 * psi);
  return {-weighted_outer(parameters().projection, cross.array() * psi / (1 + psi)),
          -weighted_outer(parameters().projection, cross)};
}

Matrix JointBayesian::transform(Rows rows, const Execution& execution) const {
  constexpr Index kTile = 256;
  require_columns(rows, columns());
  Matrix result(rows.rows(), directions());
  RowsByPattern with_gaps;
  for_each_tile(execution, rows.rows(), kTile, [&](Index first, Index count, int) {
    const Matrix tile = rows.slice(first, count).to_matrix();
    for (Index i = 0; i < count; ++i) count_gaps(tile, i, first);  // It refuses infinity.
    with_gaps.add(tile, first);
    const Matrix centred = tile.rowwise() - parameters().mean.transpose();
    gemm(1.0, centred, parameters().projection, 0.0, result.middleRows(first, count));
  });
  with_gaps.project(
      *this, [&](std::span<const Index> numbers) { return gather_rows(rows, numbers); },
      [&](const RowsByPattern::Batch& batch) {
        result(batch.rows, Eigen::all) =
            complete(batch.seen, batch.pattern.missing(), parameters().between_variances).means;
      },
      execution);
  for (Index i = 0; i < result.rows(); ++i) {
    if (any_not_finite(&result(i, 0), directions())) fail_at_row(i, "is so large that it overflows");
  }
  return result;
}

JointBayesian::Posterior JointBayesian::posterior(Rows samples) const {
  require_columns(samples, columns());
  if (samples.rows() == 0) fail("a posterior needs at least one sample");
  const Matrix rows = samples.to_matrix();
  std::vector<PartialRow> partials;
  SetStatistics total;
  total.sum.setZero(directions());
  for (Index i = 0; i < rows.rows(); ++i) {
    count_gaps(rows, i, 0);  // It refuses infinity.
    const PartialRow& row = partials.emplace_back(project_partial(*this, &rows(i, 0)));
    if (!row.empty) total += {Information::of_sample(row.missing), row.seen};
  }
  const Information information =
      total.information.is_oversized() ? total.information.compacted() : total.information;
  const IdentityPosterior source(parameters().between_variances, information.count, total.sum,
                                 information.stacked_missing(directions()));
  Posterior result{multiply_vector(parameters().basis, source.mean()),
                   rows.rowwise() - parameters().mean.transpose()};
  for (Index i = 0; i < rows.rows(); ++i) {
    auto variation = result.variations.row(i);
    if (variation.hasNaN()) {
      const Vector filled = multiply_vector(parameters().basis, source.expected(partials[i]));
      variation = variation.array().isNaN().select(filled.transpose(), variation);
    }
    variation -= result.identity.transpose();
  }
  if (!result.variations.allFinite()) fail("the samples are so large that they overflow");
  return result;
}

JointBayesian::Samples JointBayesian::sample(Index identities, Index per_identity, std::uint64_t seed) const {
  if (identities < 1 || per_identity < 1) fail("at least one identity and one sample of each must be drawn");
  require_memory(8.0 * identities * per_identity * (columns() + directions()), "this sample",
                 "Draw fewer rows at a time");
  Random random(seed);
  const Matrix sources = standard_normal(identities, directions(), random) *
                         parameters().between_variances.cwiseSqrt().asDiagonal();
  Matrix draws = standard_normal(identities * per_identity, directions(), random);
  Samples result;
  for (Index i = 0; i < draws.rows(); ++i) {
    result.labels.push_back(i / per_identity);
    draws.row(i) += sources.row(i / per_identity);
  }
  result.rows = multiply(draws, parameters().basis.transpose());
  result.rows.rowwise() += parameters().mean.transpose();
  return result;
}

double JointBayesian::log_likelihood(const Dataset& data, const Execution& execution) const {
  IdentityStatistics statistics;
  data.run(statistics, execution);
  require_columns(statistics.means(), columns());
  return GapEStep(statistics, execution)(*this, diagonal_form_of(*this).log_within, execution).log_likelihood;
}

}  // namespace lingauss
