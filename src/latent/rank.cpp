#include "latent/rank.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <numbers>

#include "compute/parallel.h"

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
  std::vector<double> log_gamma_half{0, std::log(std::numbers::pi) / 2, 0};
  for (Index m = 3; m <= size; ++m) {
    log_gamma_half.push_back(log_gamma_half[m - 2] + std::log(static_cast<double>(m - 2) / 2));
  }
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

    log_prior += log_gamma_half[size - rank] - rest / 2 * std::log(std::numbers::pi) - std::numbers::ln2;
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

}  // namespace

LatentFindings minka_evidence(const Vector& eigenvalues, Index rows, Index columns) {
  // The approximation needs more samples than dimensions. Noise is alike along rows and columns, so a wide
  // table is judged as its transpose, which has the same eigenvalues.
  const bool wide = rows <= columns;
  const Index dimensions = wide ? rows - 1 : columns;
  const double least = std::max(kNoiseFloor, 1e-14 * eigenvalues[0]);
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

Index guess_rank(LatentTable& table, std::uint64_t seed) {
  const Vector values = table.rough_axes(std::min<Index>(table.most_components(), 32), seed).values;
  const auto rows = static_cast<double>(table.rows());
  const auto size = static_cast<double>(table.size());
  // Marchenko and Pastur's edge, with a margin since gaps make the noise uneven.
  const double fewer = std::min(rows - 1, size);
  const double edge = 1.25 * std::pow(1 + std::sqrt(fewer / std::max(rows - 1, size)), 2);
  double rest = table.counts().dot(table.variances()) / rows;
  Index rank = 0;
  while (rank < values.size() &&
         values[rank] > std::max(kNoiseFloor, edge * rest / (fewer - static_cast<double>(rank)))) {
    rest -= values[rank++];
  }
  // Uneven noise can also stand above the edge, but it falls off gently. A steep drop is the better sign.
  for (Index elbow = std::min(rank, values.size() - 1); elbow > 0; --elbow) {
    if (values[elbow - 1] > 3 * values[elbow]) return elbow;
  }
  return rank;
}

LatentFindings search_by_bic(LatentTable& table, Index most, std::uint64_t seed,
                             const std::function<LatentEstimate(Index, Stopping)>& fit) {
  const InformationCriterion criterion(table);
  most = std::min({most, table.most_components(), criterion.most_components()});
  std::map<Index, double> scores;
  Index hint = 0;
  const auto score = [&](Index rank) {
    if (rank < 0) return -std::numeric_limits<double>::infinity();
    if (!scores.contains(rank)) {
      poll(table.execution(), {"Ranks tried", std::ssize(scores), 0});
      const LatentEstimate estimate = fit(rank, {0.002 * criterion.penalty(1), 50});
      scores[rank] = estimate.log_likelihood - criterion.penalty(rank);
      hint = criterion.worthwhile_components(estimate.factors);
    }
    return scores[rank];
  };

  Index best = std::min(guess_rank(table, seed), most);
  score(best);
  if (const Index fewer = hint; score(fewer) > score(best)) best = fewer;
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
  return relative_to_best(scores);
}

Index best_rank(const LatentFindings& findings) {
  return findings.ranks[std::ranges::max_element(findings.rank_evidence) - findings.rank_evidence.begin()];
}

}  // namespace lingauss
