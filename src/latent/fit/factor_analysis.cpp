#include "lingauss/factor_analysis.h"

#include <cmath>

#include "base/kept_threads.h"
#include "latent/fit/closed_form.h"
#include "latent/fit/em.h"
#include "latent/fit/fit_statistics.h"
#include "latent/fit/held_out.h"
#include "latent/fit/rank.h"
#include "latent/fit/rotation.h"
#include "latent/fit/undetermined.h"

namespace lingauss {
namespace {

bool profile_serves(Index rows, Index columns) {
  return columns <= kWidestCheapCovariance || (columns <= kWidestCovariance && rows > columns);
}

bool profile_serves(const LatentTable& table) {
  return table.is_covariance() || (table.complete() && profile_serves(table.rows(), table.transform().width));
}

/// Local optima are a trouble of small tables, and there restarts cost little. The budgets keep all the
/// starts together to a fraction of a second.
Index affordable_starts(const LatentTable& table, Index rank, bool by_profile) {
  constexpr Index kProfileColumns = 1200;  // Over all the starts.
  constexpr Index kMostProfileStarts = 40;
  constexpr double kEmWork = 4e7;  // Multiply-adds of one step from every start.
  constexpr Index kMostEmStarts = 24;
  constexpr Index kCellOverhead = 10;
  if (rank == 0) return 1;
  if (by_profile) return std::clamp<Index>(kProfileColumns / table.size(), 1, kMostProfileStarts);
  const double step_work = table.cells() * static_cast<double>(triangle(rank + 1) + kCellOverhead);
  return std::clamp<Index>(static_cast<Index>(kEmWork / step_work), 1, kMostEmStarts);
}

/// The best of several starts: first from equal uniquenesses, or from `nearby`, then from random ones. It
/// stops early if the first few all reach one optimum. `effort` is the share of the affordable starts to
/// take.
LatentEstimate fit_from_starts(LatentTable& table, Index rank, StoppingRule stopping, double effort,
                               const LatentEstimate* nearby, std::uint64_t seed) {
  constexpr NoiseModel kNoise = NoiseModel::by_column;
  constexpr double kLeastStartingNoise =
      0.02;  // A few times the floor, so that Heywood cases are within reach.
  // If this many starts agree, an optimum that draws a third of all starts is missed less than once in 25
  // times.
  const Index enough_hits = profile_serves(table) ? 12 : 8;
  // Two fits of one optimum differ by a multiple of the gain at which each stopped, or by rounding.
  const double same = std::max(100 * stopping.least_gain, 1e-9 * table.cells());
  const auto starts = static_cast<Index>(
      std::ceil(effort * static_cast<double>(affordable_starts(table, rank, profile_serves(table)))));
  const auto fit_from = [&](const Vector& noise) {
    if (profile_serves(table)) {
      return factor_analysis_of_covariance(table.covariance(), table.rows(), rank, noise, stopping,
                                           table.execution());
    }
    // With a single start there is no variety to lose.
    const Factors start = nearby && starts == 1
                              ? start_near(nearby, table, rank, kNoise, seed)
                              : spectral_start(table, rank, kNoise, seed, noise.array().rsqrt());
    return fit_by_em(table, start, kNoise, stopping);
  };
  Random random(seed);
  std::uniform_real_distribution<double> log_noise(std::log(kLeastStartingNoise), 0);
  LatentEstimate best;
  for (Index start = 0, hits = 0; start < starts && (start != enough_hits || hits < start); ++start) {
    Vector noise = Vector::Constant(table.size(), 0.5);
    for (Index j = 0; start > 0 && j < noise.size(); ++j) noise[j] = std::exp(log_noise(random));
    LatentEstimate found = fit_from(noise);
    if (start == 0 || found.log_likelihood > best.log_likelihood + same || std::isnan(best.log_likelihood)) {
      best = std::move(found);
      hits = 1;
    } else if (found.log_likelihood > best.log_likelihood - same) {
      ++hits;
    }
  }
  return best;
}

/// Ledermann's bound: the most factors that have no more parameters than the covariance has entries.
Index most_identified_factors(Index columns) {
  Index rank = 0;
  while ((columns - rank - 1) * (columns - rank - 1) >= columns + rank + 1 && rank + 1 < columns) ++rank;
  return rank;
}

}  // namespace

LatentFit fit_factor_analysis(const Dataset& data, const FactorAnalysisOptions& options,
                              const Execution& execution) {
  const KeptThreads threads;
  require_valid_options(options.components, options.tolerance, options.max_iterations);
  const Block* block = data.in_memory();
  const bool scatter = block == nullptr || profile_serves(block->rows.rows(), block->rows.cols());
  LatentTable table(data, TableOptions::of(options, scatter ? kWidestCovariance : 0), execution);
  table.require_rank(options.components.value_or(0));
  const Index identified = most_identified_factors(table.size());

  RankSearch search;
  if (!options.components) {
    constexpr double kTrialEffort = 0.15;  // A local optimum seldom changes which rank wins.
    const RankGuess guess = guess_rank(table, options.seed);
    search = search_by_bic(
        table, guess, std::min(identified, highest_supported_rank(table, guess)), NoiseModel::by_column,
        [&](LatentTable& part, Index rank, StoppingRule rough, const LatentEstimate* nearby) {
          return fit_from_starts(part, rank, rough, kTrialEffort, nearby, options.seed);
        });
  }
  const Index rank = options.components.value_or(search.best.factors.rank());
  constexpr double kProfileTolerance =
      1e-5;  // A step on the profile reads no rows, so more digits cost little.
  const double tolerance = options.tolerance * (profile_serves(table) ? kProfileTolerance : 1);
  LatentEstimate estimate = fit_regularizing(
      table, rank, NoiseModel::by_column, {tolerance * table.cells(), options.max_iterations},
      [&](LatentTable& part, Index usable, StoppingRule stopping) {
        return fit_from_starts(part, usable, stopping, 1, search.best_for(part), options.seed);
      });
  if (options.diagnostics) search.findings.fit_statistics = fit_statistics_of(table, estimate);
  Factors& factors = estimate.factors;
  turn_to_principal_axes(factors);
  const Matrix correlations =
      rotate_factors(factors, options.rotation, options.kaiser, execution, estimate.warnings);

  constexpr double kAtFloor = 1.001;  // The fit stops just short of it.
  std::vector<Index> heywood;
  for (Index k = 0; k < table.size(); ++k) {
    if (factors.noise[k] >= kAtFloor * kUniquenessFloor) continue;
    heywood.push_back(k);
    search.findings.heywood_columns.push_back(table.transform().columns[k]);
  }
  if (!heywood.empty()) {
    estimate.warnings.push_back(message(
        "A Heywood case: a model of rank ", rank, " leaves next to no noise in ", table.describe(heywood),
        ". The noise there is held at ", kUniquenessFloor,
        " of the column's variance. Use fewer factors, or leave out columns that follow from the others."));
  }
  if (rank > identified) {
    estimate.warnings.push_back(message(table.size(), " columns determine at most ", identified,
                                        " factors. With ", rank, ", other loadings fit equally well."));
  }
  const auto refit = [&](LatentTable& fold, Index wanted, StoppingRule rough) {
    constexpr NoiseModel kNoise = NoiseModel::by_column;
    return fit_regularizing(
        fold, wanted, kNoise, rough, [&](LatentTable& part, Index usable, StoppingRule rule) {
          return fit_by_em(part, spectral_start(part, usable, kNoise, options.seed), kNoise, rule);
        });
  };
  return HeldOutCheck(table, LowRankGaussian::Kind::factor_analysis, refit)
      .finish(std::move(estimate), std::move(search.findings), correlations);
}

}  // namespace lingauss
