#include "lingauss/factor_analysis.h"

#include <cmath>
#include <numbers>

#include "latent/em.h"
#include "latent/rank.h"
#include "latent/rotation.h"

namespace lingauss {
namespace {

/// The likelihood of complete rows as a function of the log uniquenesses alone. With (theta, u) the
/// eigenpairs of Psi^-1/2 R Psi^-1/2, the best loadings are Psi^1/2 u (theta - 1)^1/2.
class ProfileLikelihood {
 public:
  ProfileLikelihood(LatentTable& table, Index rank)
      : table_(&table), correlation_(&table.covariance()), rank_(rank) {}

  Factors factors(const Vector& log_noise) {
    const Vector noise = log_noise.array().exp();
    const Vector weights = noise.array().rsqrt();
    const Matrix whitened =
        (correlation_->array().colwise() * weights.array()).rowwise() * weights.transpose().array();
    axes_ = leading_eigen(whitened, rank_, 1e-7, table_->execution(), axes_);
    const Matrix loadings =
        axes_.vectors.leftCols(rank_).array().rowwise() * (strengths() - 1).sqrt().transpose();
    return {loadings.array().colwise() / weights.array(), Vector::Zero(noise.size()), noise};
  }

  Appraisal appraise(const Vector& log_noise) {
    const Factors best = factors(log_noise);
    const double half = static_cast<double>(table_->rows()) / 2;
    const Eigen::ArrayXd noise = best.noise;
    const Eigen::ArrayXd after = 1 - best.loadings.rowwise().squaredNorm().array();
    const Vector leverage = axes_.vectors.leftCols(rank_).rowwise().squaredNorm();
    Appraisal appraisal;
    appraisal.value = -half * (((2 * std::numbers::pi * noise).log() + 1 / noise).sum() +
                               (strengths().log() - strengths() + 1).sum());
    appraisal.gradient = half * (after / noise - 1);
    appraisal.safe_step = (after.max(kUniquenessFloor) / noise).log();
    appraisal.bold_step.resize(noise.size());
    for (Index j = 0; j < noise.size(); ++j) {
      const double bold = std::clamp(bold_noise(noise[j], after[j], leverage[j]), kUniquenessFloor, 1.0);
      appraisal.bold_step[j] = std::log(bold / noise[j]);
    }
    return appraisal;
  }

 private:
  [[nodiscard]] Eigen::ArrayXd strengths() const { return axes_.values.head(rank_).array().max(1.0); }

  const LatentTable* table_;
  const Matrix* correlation_;
  Index rank_;
  Spectrum axes_;
};

LatentEstimate fit_profile(LatentTable& table, Index rank, const Vector& noise, Stopping stopping) {
  ProfileLikelihood profile(table, rank);
  Ascent ascent =
      climb([&](const Vector& point) { return profile.appraise(point); }, noise.array().log(),
            Vector::Constant(table.size(), std::log(kUniquenessFloor)), stopping, table.execution());
  return estimate_of(profile.factors(ascent.point), ascent);
}

bool profile_serves(Index rows, Index columns) {
  return columns <= kWidestCheapCovariance || (columns <= kWidestCovariance && rows > columns);
}

bool profile_serves(const LatentTable& table) {
  return table.complete() && profile_serves(table.rows(), table.frame().width);
}

/// Local optima are a trouble of small tables, and there restarts cost little.
Index affordable_starts(const LatentTable& table, Index rank, bool by_profile) {
  if (rank == 0) return 1;
  if (by_profile) return std::clamp<Index>(1200 / table.size(), 1, 40);
  const double step_work = table.cells() * static_cast<double>(triangle(rank + 1) + 10);
  return std::clamp<Index>(static_cast<Index>(4e7 / step_work), 1, 24);
}

/// The best of several starts: first from equal uniquenesses, then from random ones. It stops early if the
/// first few all reach one optimum. `effort` is the share of the affordable starts to take.
LatentEstimate fit_from_starts(LatentTable& table, Index rank, Stopping stopping, double effort,
                               std::uint64_t seed) {
  const bool by_profile = profile_serves(table);
  const auto starts =
      static_cast<Index>(std::ceil(effort * static_cast<double>(affordable_starts(table, rank, by_profile))));
  const Index enough_hits = by_profile ? 12 : 8;
  const double same = std::max(100 * stopping.least_gain, 1e-9 * table.cells());
  Random random(seed);
  std::uniform_real_distribution<double> log_noise(std::log(0.02), 0);
  LatentEstimate best;
  for (Index start = 0, hits = 0; start < starts && (start != enough_hits || hits < start); ++start) {
    Vector noise = Vector::Constant(table.size(), 0.5);
    for (Index j = 0; start > 0 && j < noise.size(); ++j) noise[j] = std::exp(log_noise(random));
    LatentEstimate found =
        by_profile
            ? fit_profile(table, rank, noise, stopping)
            : fit_by_em(table,
                        spectral_start(table, rank, NoiseModel::by_column, seed, noise.array().rsqrt()),
                        NoiseModel::by_column, stopping);
    if (start == 0 || found.log_likelihood > best.log_likelihood + same) {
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
  require_valid_options(options.components, options.tolerance, options.max_iterations);
  const Block* block = data.in_memory();
  const bool scatter = block == nullptr || profile_serves(block->rows.rows(), block->rows.cols());
  LatentTable table(data, true, scatter ? kWidestCovariance : 0, execution);
  table.require_rank(options.components.value_or(0));
  const Index identified = most_identified_factors(table.size());

  LatentFindings findings;
  if (!options.components) {
    findings = search_by_bic(table, identified, options.seed, [&](Index rank, Stopping rough) {
      return fit_from_starts(table, rank, rough, 0.15, options.seed);
    });
  }
  const Index rank = options.components ? *options.components : best_rank(findings);
  // A step on the profile reads no rows, so more digits cost next to nothing.
  const double tolerance = options.tolerance * (profile_serves(table) ? 1e-5 : 1);
  LatentEstimate estimate =
      fit_from_starts(table, rank, {tolerance * table.cells(), options.max_iterations}, 1, options.seed);
  Factors& factors = estimate.factors;
  turn_to_principal_axes(factors);
  if (options.rotation != FactorRotation::none) {
    factors.loadings = rotate_loadings(factors.loadings, options.rotation, execution);
  }
  for (Index k = 0; k < table.size(); ++k) {
    if (factors.noise[k] < 1.001 * kUniquenessFloor)
      findings.heywood_columns.push_back(table.frame().columns[k]);
  }

  LatentFit fit = table.finish(LowRankGaussian::Kind::factor_analysis, std::move(estimate), findings);
  if (!findings.heywood_columns.empty()) {
    fit.summary.warnings.push_back(
        text("A Heywood case: a model of rank ", rank, " leaves next to no noise in ",
             table.describe(findings.heywood_columns), ". The noise there is held at ", kUniquenessFloor,
             " of the column's variance."));
  }
  if (rank > identified) {
    fit.summary.warnings.push_back(text(table.size(), " columns determine at most ", identified,
                                        " factors. With ", rank, ", other loadings fit equally well."));
  }
  return fit;
}

}  // namespace lingauss
