#include "latent/fit/rank.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <numbers>

#include "base/checks.h"
#include "base/parallel.h"
#include "latent/fit/undetermined.h"
#include "math/distributions.h"

namespace lingauss {
namespace {

LatentFindings relative_to_best(const std::map<Index, double>& evidence) {
  double best = -std::numeric_limits<double>::infinity();
  for (const auto& entry : evidence) best = std::max(best, entry.second);
  LatentFindings findings;
  for (const auto& [rank, value] : evidence) {
    findings.ranks.push_back(rank);
    findings.rank_evidence.push_back(value - best);
  }
  return findings;
}

/// Laplace's approximation to the evidence of each rank up to `most`, for n samples with these d eigenvalues.
std::map<Index, double> laplace_evidence(const Vector& values, double samples, Index most) {
  const Index size = values.size();
  // An angle's posterior is no wider than the circle, however close two eigenvalues are.
  const double least_gap = 1 / std::sqrt(samples);
  const auto log_gap = [&](double larger, double smaller) {
    return std::log(std::max(larger - smaller, least_gap * larger));
  };

  std::map<Index, double> evidence;
  double log_prior = 0;
  double log_values = 0;
  double log_curvature = 0;
  for (Index rank = 0; rank < size && rank <= most; ++rank) {
    const auto rest = static_cast<double>(size - rank);
    const auto kept = static_cast<double>(rank);
    const double noise = values.tail(size - rank).mean();
    double toward_noise = 0;
    for (Index i = 0; i < rank; ++i) toward_noise += rest * log_gap(1 / noise, 1 / values[i]);
    const double parameters = kept * rest + kept * (kept + 1) / 2;
    evidence[rank] = log_prior - samples / 2 * (log_values + rest * std::log(noise)) -
                     (log_curvature + toward_noise) / 2 +
                     parameters / 2 * std::log(2 * std::numbers::pi / samples);

    log_prior += log_gamma(static_cast<double>(size - rank) / 2) - rest / 2 * std::log(std::numbers::pi) -
                 std::numbers::ln2;
    log_values += std::log(values[rank]);
    for (Index i = 0; i < rank; ++i) log_curvature += log_gap(1 / values[rank], 1 / values[i]);
    for (Index j = rank + 1; j < size; ++j) log_curvature += log_gap(values[rank], values[j]);
  }
  return evidence;
}

/// BIC, where a loading's sample size is the number of its column's observed cells.
class InformationCriterion {
 public:
  explicit InformationCriterion(const LatentTable& table)
      : rows_(static_cast<double>(table.rows())),
        size_(static_cast<double>(table.size())),
        samples_(table.counts().mean()),
        price_(std::max(table.counts().array().log().mean(), 2.0) / 2) {}

  [[nodiscard]] Index most_components() const { return std::max<Index>(0, static_cast<Index>(samples_) - 2); }

  /// The last factor is the small-sample correction of a regression. Without it, a wide table's likelihood
  /// would outrun the penalty as the rank nears the number of rows.
  [[nodiscard]] double penalty(Index rank) const {
    const auto q = static_cast<double>(rank);
    return price_ * (size_ * q - q * (q - 1) / 2) * samples_ / std::max(samples_ - q - 1, 1.0);
  }

  /// How many of a fitted model's components seem to earn their penalty. With s its signal over the noise in
  /// a row's observed cells, a component gains about (s - log(1 + s)) / 2 a row.
  [[nodiscard]] Index worthwhile_components(Factors factors) const {
    turn_to_principal_axes(factors);
    Index rank = 0;
    for (; rank < factors.loadings.cols(); ++rank) {
      const double signal =
          samples_ / rows_ * factors.loadings.col(rank).cwiseAbs2().cwiseQuotient(factors.noise).sum();
      if (rows_ * (signal - std::log1p(signal)) / 2 < penalty(rank + 1) - penalty(rank)) break;
    }
    return rank;
  }

 private:
  double rows_;
  double size_;
  double samples_;
  double price_;
};

/// Below the number of observed cells in nearly every row, if gaps fall independently.
Index highest_rank_for_rows(const LatentTable& table) {
  constexpr Index kAlwaysSafe = 10;  // So few components have not been seen to make the noise collapse.
  constexpr double kDeviations = 3;
  const Eigen::ArrayXd shares = table.counts() / static_cast<double>(table.rows());
  const double few_cells = shares.sum() - kDeviations * std::sqrt((shares * (1 - shares)).sum());
  return std::max(static_cast<Index>(few_cells), kAlwaysSafe);
}

}  // namespace

LatentFindings minka_evidence(const Vector& eigenvalues, Index rows, Index columns) {
  // The approximation needs more samples than dimensions. Noise is alike along rows and columns, so a wide
  // table is judged as its transpose, which has the same eigenvalues.
  const bool wide = rows <= columns;
  const Index dimensions = wide ? rows - 1 : columns;
  constexpr double kRounding = 1e-14;  // Of the largest eigenvalue.
  const double least = std::max(kNoiseFloor, kRounding * eigenvalues[0]);
  const Index rank = (eigenvalues.head(dimensions).array() > least).count();
  // Real wide tables have no flat tail, and the evidence then climbs until almost no eigenvalue is left for
  // the noise, which ruins the density of new rows. So half are kept for it; repeated rows then do no harm
  // either.
  const Index most = wide ? rows / 2 - 1 : dimensions - 1;
  // The evidence is unbounded at the data's exact rank.
  if (rank < (wide ? most : dimensions)) return relative_to_best({{rank, 0}});
  return relative_to_best(
      laplace_evidence(eigenvalues.head(rank), static_cast<double>(wide ? columns : rows), most));
}

namespace {

/// From some leading eigenvalues.
RankGuess guess_from(const LatentTable& table, const Vector& values) {
  constexpr double kEdgeMargin = 1.25;  // Gaps make the noise uneven.
  constexpr double kSteepDrop = 3;      // Neighbouring eigenvalues of noise, however uneven, are closer.
  const auto rows = static_cast<double>(table.rows());
  const auto size = static_cast<double>(table.size());
  // Marchenko and Pastur's edge
  const double fewer = std::min(rows - 1, size);
  const double edge = kEdgeMargin * std::pow(1 + std::sqrt(fewer / std::max(rows - 1, size)), 2);
  double rest = table.counts().dot(table.variances()) / rows;
  Index rank = 0;
  while (rank < values.size() &&
         values[rank] > std::max(kNoiseFloor, edge * rest / (fewer - static_cast<double>(rank)))) {
    rest -= values[rank++];
  }
  // Uneven noise can also stand above the edge, but it falls off gently. A steep drop is the better sign.
  for (Index elbow = std::min(rank, values.size() - 1); elbow > 0; --elbow) {
    if (values[elbow - 1] > kSteepDrop * values[elbow]) return {elbow, true};
  }
  return {rank, false};
}

}  // namespace

RankGuess guess_rank(LatentTable& table, std::uint64_t seed) {
  constexpr Index kMostAxes = 32;  // A search that starts there soon gets higher.
  const RankGuess guess =
      guess_from(table, table.rough_axes(std::min(table.most_components(), kMostAxes), seed).values);
  if (guess.rank < kMostAxes || !table.has_covariance() || table.size() > kWidestCheapCovariance)
    return guess;
  // Fits below a steep drop converge slowly, so one further out is worth finding.
  const RankGuess further =
      guess_from(table, symmetric_eigenvalues(table.covariance()).head(table.most_components()));
  return further.is_clear ? further : guess;
}

double cells_per_parameter(const LatentTable& table, Index rank) {
  const auto q = static_cast<double>(rank);
  // A column has q + 1 coefficients, or as many as its cells can set, and an affine change of z alters
  // nothing.
  const double parameters = table.counts().cwiseMin(q + 1).sum() - q * (q + 1);
  const double cells = table.sum_over_rows([&](double observed) { return std::max(observed - q, 0.0); });
  return parameters > 0 ? cells / parameters : 0;
}

Index highest_supported_rank(const LatentTable& table, RankGuess guess) {
  constexpr double kHalfForNoise = 2;  // As in `minka_evidence`, to which it comes for complete rows.
  constexpr double kSomeForNoise = 1.15;
  Index supported = 0;
  for (Index beyond = table.most_components() + 1; beyond - supported > 1;) {
    const Index middle = (supported + beyond) / 2;
    (cells_per_parameter(table, middle) >= kHalfForNoise ? supported : beyond) = middle;
  }
  const bool trusted = guess.is_clear && cells_per_parameter(table, guess.rank) >= kSomeForNoise;
  return trusted ? std::max(supported, guess.rank) : supported;
}

Index highest_automatic_rank(const LatentTable& table, RankGuess guess) {
  // In mixed units each large column earns a component of its own, whatever the correlations. Its gaps are
  // then free parameters, which fit the other columns' noise, so a component must have this many rows.
  constexpr double kRowsInMixedUnits = 20;
  constexpr Index kLeastInMixedUnits = 10;
  const Index most = std::min(highest_supported_rank(table, guess), highest_rank_for_rows(table));
  if (!table.has_mixed_units() || table.complete()) return most;
  return std::min(
      most, std::max(static_cast<Index>(table.counts().mean() / kRowsInMixedUnits), kLeastInMixedUnits));
}

void warn_of_limited_rank(const LatentTable& table, const char* option, LatentEstimate& estimate) {
  // A rank of a third of the columns already has over half the parameters of a full covariance.
  constexpr Index kFarBelow = 3;
  const Index rank = estimate.factors.rank();
  if (rank != highest_rank_for_rows(table) || kFarBelow * rank >= table.size()) return;
  estimate.warnings.push_back(
      message("The search for the rank stopped at ", rank, " in ", table.size(),
              " columns, since some rows have hardly more observed cells. The data may hold "
              "more components: give ",
              mention::option(option), " to go higher."));
}

RankSearch search_by_bic(const LatentTable& table, RankGuess guess, Index most, NoiseModel noise,
                         const TrialFit& fit) {
  // A trial fit may fall short by a small share of what one component costs.
  constexpr double kTrialTolerance = 0.002;
  constexpr int kMostTrialSteps = 50;
  std::vector<Index> columns = well_observed_columns(table, most, noise);
  const auto keeps_most_cells = [&] {
    return std::ssize(columns) > most && 2 * table.counts()(columns).sum() >= table.cells();
  };
  while (!keeps_most_cells()) columns = well_observed_columns(table, --most, noise);
  LatentTable part = table.part(columns);
  const InformationCriterion criterion(part);
  most = std::min({most, highest_supported_rank(part, guess), criterion.most_components()});

  RankSearch search{.columns = part.transform().columns};
  std::map<Index, double> scores;
  double best_score = -std::numeric_limits<double>::infinity();
  const auto score = [&](Index rank) {
    if (rank < 0) return -std::numeric_limits<double>::infinity();
    if (scores.contains(rank)) return scores[rank];
    poll(table.execution(), {"Ranks tried", std::ssize(scores), 0});
    LatentEstimate estimate = fit(part, rank, {kTrialTolerance * criterion.penalty(1), kMostTrialSteps},
                                  scores.empty() ? nullptr : &search.best);
    if (!std::isfinite(estimate.log_likelihood))
      fail("the fit of rank ", rank, " broke down: its log-likelihood is not a number. Give ",
           mention::option("n_components"));
    scores[rank] = estimate.log_likelihood - criterion.penalty(rank);
    if (scores[rank] > best_score) {
      best_score = scores[rank];
      search.best = std::move(estimate);
    }
    return scores[rank];
  };

  Index best = std::min(guess.rank, most);
  score(best);
  if (const Index fewer = criterion.worthwhile_components(search.best.factors); score(fewer) > score(best))
    best = fewer;
  // Strides double while they gain and halve when neither side does.
  for (Index stride = 1; stride > 0;) {
    const Index before = best;
    if (score(std::min(best + stride, most)) > score(best)) {
      best = std::min(best + stride, most);
    } else if (score(best - stride) > score(best)) {
      best -= stride;
    }
    stride = best == before ? stride / 2 : std::min(2 * stride, 1 + best / 2);
  }
  score(0);
  search.findings = relative_to_best(scores);
  return search;
}

Index best_rank(const LatentFindings& findings) {
  return findings.ranks[std::ranges::max_element(findings.rank_evidence) - findings.rank_evidence.begin()];
}

}  // namespace lingauss
