#include "latent/fit/fit_statistics.h"

#include <cmath>
#include <limits>
#include <numbers>

#include "latent/e_step/scatter_e_step.h"
#include "linalg/products.h"
#include "math/distributions.h"

namespace lingauss {
namespace {

/// A Gaussian with any covariance, in a table's coordinates.
struct Saturated {
  Matrix precision;
  Matrix covariance;
  double log_determinant = 0;
  double log_likelihood = -std::numeric_limits<double>::infinity();

  /// False for a covariance that is singular, but for rounding.
  bool set_covariance(Matrix given) {
    constexpr double kLeastPivot = 1e-6;  // A column's deviation given those before it, where its own is 1.
    Matrix lower = covariance = std::move(given);
    if (!try_cholesky(lower) || lower.diagonal().minCoeff() < kLeastPivot) return false;
    precision = covariance;
    log_determinant = invert_positive_definite(precision);
    return true;
  }

  /// From the sum over the rows of log |P_mm| + y' C_oo^-1 y, where m are a row's gaps.
  void set_misfit(const LatentTable& table, double misfit) {
    log_likelihood = -(misfit + static_cast<double>(table.rows()) * log_determinant +
                       table.cells() * std::log(2 * std::numbers::pi)) /
                     2;
  }
};

std::optional<Saturated> saturated_of_complete_rows(const LatentTable& table) {
  Saturated model;
  if (!table.has_covariance() || !model.set_covariance(table.known_covariance())) return std::nullopt;
  model.set_misfit(table, table.cells());
  return model;
}

/// By EM, from the factor model.
std::optional<Saturated> saturated_with_gaps(const LatentTable& table, const Factors& start) {
  // A step costs the cube of a row's gaps, and the steps grow with their share.
  constexpr Index kWidestWithAnyGaps = 64;
  constexpr double kFewGaps = 0.05;
  constexpr int kMostSteps = 300;
  // The optimiser seldom has a hundred times its promised gain to go, which leaves chi-square two decimals.
  const double least_gain = std::max(1e-4, 1e-9 * table.cells());
  if (table.size() > kWidestCheapCovariance ||
      (table.size() > kWidestWithAnyGaps && table.observed_share() < 1 - kFewGaps))
    return std::nullopt;
  const Index size = table.size();
  const auto rows = static_cast<double>(table.rows());
  // A point holds the covariance, and then the mean.
  const auto join = ParameterLayout::join;
  const auto covariance_at = [&](const Vector& point) {
    return Eigen::Map<const Matrix>(point.data(), size, size);
  };
  Saturated model;
  const auto update = [&](const Vector& point) -> EmUpdate {
    if (!model.set_covariance(covariance_at(point))) return {-HUGE_VAL, point, point, point};
    ColumnTransform centring = table.transform();
    centring.centre += point.tail(size).cwiseQuotient(centring.weight);
    ScatterEStep pass(centring, model.precision);
    table.data().run(pass, table.execution());
    const ScatterStatistics sums = pass.take();
    table.require_rows(sums.weight);
    model.set_misfit(table, sums.misfit);
    // The gradient, by Fisher's identity: n P (S - C) P / 2 and n P E[y]
    const Vector shift = sums.mean();
    const Matrix excess = sums.second_moment() - model.covariance;
    const Vector step = join(excess - gram(shift.transpose()), shift);
    return {model.log_likelihood,
            rows * join(multiply(model.precision, multiply(excess, model.precision)) / 2,
                        multiply_vector(model.precision, shift)),
            step, step};
  };
  Matrix covariance = gram(start.loadings.transpose());
  covariance.diagonal() += start.noise;
  const Optimum optimum =
      maximize(update, join(covariance, start.mean), Vector::Constant(size * (size + 1), -HUGE_VAL),
               {least_gain, kMostSteps}, table.execution());
  if (optimum.termination != Termination::converged || !model.set_covariance(covariance_at(optimum.point)))
    return std::nullopt;
  model.log_likelihood = optimum.history.back();
  return model;
}

/// The pairs of columns that no sampled row has together. The data says nothing of their covariance.
double unobserved_pairs(const LatentTable& table) {
  if (table.complete()) return 0;
  const Matrix seen = (!table.sample()(Eigen::all, table.transform().columns).array().isNaN()).cast<double>();
  const Matrix together = gram(seen);
  double pairs = 0;
  for (Index j = 0; j < together.rows(); ++j)
    pairs += static_cast<double>((together.row(j).head(j).array() == 0).count());
  return pairs;
}

/// The sum of the squares off the diagonal, once the matrix is scaled to have ones on it.
double squared_correlations(const Matrix& symmetric) {
  const Vector weights = symmetric.diagonal().cwiseSqrt().cwiseInverse();
  const Matrix scaled = weights.asDiagonal() * symmetric * weights.asDiagonal();
  return scaled.squaredNorm() - static_cast<double>(scaled.rows());
}

}  // namespace

std::optional<FitStatistics> fit_statistics_of(const LatentTable& table, const LatentEstimate& estimate) {
  const auto n = static_cast<double>(table.rows());
  const auto d = static_cast<double>(table.size());
  const auto q = static_cast<double>(estimate.factors.rank());
  if (table.has_limits() || table.size() < 2 || table.counts().minCoeff() <= d) return std::nullopt;
  const std::optional<Saturated> saturated =
      table.complete() ? saturated_of_complete_rows(table) : saturated_with_gaps(table, estimate.factors);
  if (!saturated) return std::nullopt;

  // The discrepancy F is twice the log-likelihood that a model loses, for each row.
  const auto discrepancy = [&](double log_likelihood) {
    return std::max(2 * (saturated->log_likelihood - log_likelihood) / n, 0.0);
  };
  const double independent =
      -table.counts().dot(((2 * std::numbers::pi * table.variances()).array().log() + 1).matrix()) / 2;
  const double pairs = d * (d - 1) / 2 - unobserved_pairs(table);
  const double bartlett_rows = n - 1 - (2 * d + 5) / 6 - 2 * q / 3;
  const double correlations = squared_correlations(saturated->covariance);
  FitStatistics found{.chi_square = bartlett_rows * discrepancy(estimate.log_likelihood),
                      .df = pairs - d * q + q * (q - 1) / 2,
                      .kmo = correlations / (correlations + squared_correlations(saturated->precision))};
  if (found.df <= 0 || bartlett_rows <= 0) return found;
  found.p_value = chi_square_tail(found.chi_square, found.df);
  found.rmsea = std::sqrt(std::max(found.chi_square / (found.df * n) - 1 / (n - 1), 0.0));
  const double baseline = bartlett_rows * discrepancy(independent) / pairs;
  found.tli = (baseline - found.chi_square / found.df) / (baseline - 1);
  return found;
}

}  // namespace lingauss
