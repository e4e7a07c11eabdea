#include "related/drift_fit.h"

#include <algorithm>
#include <numbers>

#include "linalg/decompositions.h"
#include "linalg/products.h"

namespace lingauss {
namespace {

constexpr Index kPointSize = 1 + Drift::kParameters;
using DriftPoint = Eigen::Array<double, kPointSize, 1>;

DriftPoint point_of(double noise, const Drift& drift) {
  // The filter loses about as many digits as the variances' ratio has. A faster cycle would be an alias, and
  // a faster decay is noise.
  const DriftPoint least{1e-8, 1e-9, 1e-9, 1e-9, 1e-6, 1e-4};
  const DriftPoint most{10, 30, 3, 30, std::numbers::pi, 1};
  const DriftPoint given{noise,           drift.level_variance, drift.decay, drift.wave_variance,
                         drift.frequency, drift.damping};
  return given.max(least).min(most).log();
}

Drift drift_at(const DriftPoint& point) {
  const DriftPoint values = point.exp();
  return {values[1], values[2], values[3], values[4], std::min(values[5], 1.0)};
}

}  // namespace

DriftFitter::DriftFitter(const RowOrder& order, const Vector& weights)
    : order_(&order),
      weights_(&weights),
      unit_(order.typical_step()),
      noise_shares_(order.moments()),
      means_(order.moments()),
      innovations_(kPointSize + 1, order.moments()),
      variances_(kPointSize + 1, order.moments()) {
  for (Index t = 0; t < order.moments(); ++t) steps_.push_back(order.step(t));
  std::ranges::sort(steps_);
  steps_.erase(std::unique(steps_.begin(), steps_.end()), steps_.end());
  for (Index t = 0; t < order.moments(); ++t) {
    const auto rows = static_cast<double>(order.rows_at(t).size());
    step_places_.push_back(std::ranges::lower_bound(steps_, order.step(t)) - steps_.begin());
    noise_shares_[t] = 1 / rows;
    freedom_ += weights[t] * (rows - 1);
  }
}

void DriftFitter::filter(const Point& point, double* innovations, double* variances) const {
  const Drift drift = drift_at(point);
  const double noise = std::exp(point[0]);
  std::vector<DriftStep> steps;
  steps.reserve(steps_.size());
  for (const double step : steps_) steps.emplace_back(drift, step / unit_);
  // The means of the level, position and velocity, and their covariances.
  double l = 0, p = 0, v = 0, ll = 0, lp = 0, lv = 0, pp = 0, pv = 0,
         vv = 0;  // NOLINT(readability-isolate-*)
  for (Index t = 0; t < means_.size(); ++t) {
    const DriftStep& step = steps[step_places_[t]];
    const auto turn = [&](double& position, double& velocity) {
      const double moved = step.pp * position + step.pv * velocity;
      velocity = step.vv * velocity - step.pv * position;
      position = moved;
    };
    double vp = pv;
    turn(p, v);
    turn(lp, lv);
    turn(pp, pv);
    turn(vp, vv);
    turn(pp, vp);
    turn(pv, vv);
    l *= step.keep;
    lp *= step.keep;
    lv *= step.keep;
    ll = step.keep * step.keep * ll + step.level_noise;
    pp += step.pp_noise;
    pv += step.pv_noise;
    vv += step.vv_noise;

    // What is observed is level + position + noise.
    const double with_level = ll + lp;
    const double with_position = lp + pp;
    const double with_velocity = lv + pv;
    variances[t] = std::max(with_level + with_position, 0.0) + noise * noise_shares_[t];
    innovations[t] = means_[t] - l - p;
    const double precision = 1 / variances[t];
    l += with_level * precision * innovations[t];
    p += with_position * precision * innovations[t];
    v += with_velocity * precision * innovations[t];
    ll -= with_level * with_level * precision;
    lp -= with_level * with_position * precision;
    lv -= with_level * with_velocity * precision;
    pp -= with_position * with_position * precision;
    pv -= with_position * with_velocity * precision;
    vv -= with_velocity * with_velocity * precision;
  }
}

double DriftFitter::misfit(const Point& point) {
  filter(point, &innovations_(kPointSize, 0), &variances_(kPointSize, 0));
  double sum = freedom_ * point[0] + scatter_ * std::exp(-point[0]);
  for (Index t = 0; t < means_.size(); ++t) {
    const double innovation = innovations_(kPointSize, t);
    const double variance = variances_(kPointSize, t);
    sum += (*weights_)[t] * (std::log(variance) + innovation * innovation / variance);
  }
  return sum;
}

double DriftFitter::descend(Point& point, int steps) {
  constexpr double kNudge = -1e-3;  // Downward, since the damping may be at its highest.
  constexpr double kLongestMove = 2;
  constexpr double kLeastGain = 0.5;
  constexpr int kTries = 4;
  const Index count = means_.size();
  double value = misfit(point);
  double caution = 1;
  Matrix slopes(kPointSize, 2 * count);
  Vector residuals(2 * count);
  for (int step = 0; step < steps; ++step) {
    // With innovations e of variance F, the information is the sum of 2 de de' / F + dF dF' / F^2.
    for (Index k = 0; k < kPointSize; ++k) {
      Point nudged = point;
      nudged[k] += kNudge;
      filter(nudged, &innovations_(k, 0), &variances_(k, 0));
    }
    for (Index t = 0; t < count; ++t) {
      const double innovation = innovations_(kPointSize, t);
      const double variance = variances_(kPointSize, t);
      const double root = std::sqrt((*weights_)[t]);
      const double scale = root * std::sqrt(2 / variance);
      residuals[t] = scale * innovation;
      residuals[count + t] = root * (1 - innovation * innovation / variance);
      for (Index k = 0; k < kPointSize; ++k) {
        slopes(k, t) = scale * (innovations_(k, t) - innovation) / kNudge;
        slopes(k, count + t) = root * (variances_(k, t) / variance - 1) / kNudge;
      }
    }
    Matrix information = gram(slopes.transpose());
    Vector gradient = multiply_vector(slopes, residuals);
    information(0, 0) += freedom_;
    gradient[0] += freedom_ - scatter_ * std::exp(-point[0]);
    // A parameter that presses against its bound stays there.
    const Point downhill = point + kNudge * gradient.array().sign();
    const Point allowed = point_of(std::exp(downhill[0]), drift_at(downhill));
    for (Index k = 0; k < kPointSize; ++k) {
      if (std::abs(allowed[k] - point[k]) > std::abs(kNudge) / 2) continue;
      information.row(k).setZero();
      information.col(k).setZero();
      gradient[k] = 0;
    }

    // Levenberg and Marquardt's step.
    const double before = value;
    for (int attempt = 0; attempt < kTries && value == before; ++attempt) {
      Matrix system = information + caution * Matrix::Identity(kPointSize, kPointSize);
      if (!try_cholesky(system)) return value;
      Matrix move = gradient;
      solve_cholesky(system, move);
      Point next = point - move.col(0).array() / std::max(1.0, move.cwiseAbs().maxCoeff() / kLongestMove);
      next = point_of(std::exp(next[0]), drift_at(next));
      if (const double found = misfit(next); found < value) {
        value = found;
        point = next;
        caution = std::max(caution / 10, 1.0);
      } else {
        caution *= 10;
      }
    }
    if (before - value < kLeastGain) break;
  }
  return value;
}

std::vector<DriftFitter::Point> DriftFitter::cold_starts() const {
  constexpr Index kLongestCycle = 400;
  // The variogram: half the mean square of the change over each number of moments.
  Vector sums = Vector::Zero(kLongestCycle + 1);
  Vector counts = sums;
  order_->for_each_group([&](Index first, Index end) {
    for (Index lag = 1; lag <= std::min(kLongestCycle, (end - first + 1) / 2) && first + lag < end; ++lag) {
      const Index pairs = end - first - lag;
      sums[lag] += (means_.segment(first + lag, pairs) - means_.segment(first, pairs)).squaredNorm() / 2;
      counts[lag] += static_cast<double>(pairs);
    }
  });
  const double change = counts[1] > 0 ? std::min(sums[1] / counts[1], 1.0) : 1;
  // A smooth curve, and a slow drift under noise.
  std::vector<Point> starts{point_of(change / 10, {0.1, change / 10, 0.9, std::sqrt(2 * change), 1}),
                            point_of(change, {1 - change, 0.001, change / 10, 0.3, 1})};

  // A cycle shows as the variogram's first deep dip.
  constexpr double kLeastDip = 0.1;
  constexpr double kDeeper = 1.5;  // The period's multiples have dips about as deep as its own.
  double peak = 0;
  double depth = 0;
  Index period = 0;
  for (Index lag = 1; lag <= kLongestCycle && counts[lag] > 0; ++lag) {
    const double value = sums[lag] / counts[lag];
    peak = std::max(peak, value);
    const bool is_same_dip = 2 * lag < 3 * period;
    if (peak - value <= std::max(kLeastDip * peak, (is_same_dip ? 1 : kDeeper) * depth)) continue;
    depth = peak - value;
    period = lag;
  }
  if (period > 0) {
    const double frequency = 2 * std::numbers::pi / static_cast<double>(period);
    starts.push_back(point_of(change / 2, {1 - depth / 2, change / 2, depth / 2, frequency, 0.05}));
  }
  return starts;
}

DriftFitter::Estimate DriftFitter::fit(const Vector& series, const std::optional<Estimate>& start) {
  constexpr int kTrialSteps = 5;
  constexpr int kWarmSteps = 3;
  const double variance = series.squaredNorm() / static_cast<double>(series.size());
  if (!(variance > 0)) return {};
  scatter_ = 0;
  for (Index t = 0; t < means_.size(); ++t) {
    double sum = 0;
    for (const Index i : order_->rows_at(t)) sum += series[i];
    const double mean = sum * noise_shares_[t];
    for (const Index i : order_->rows_at(t))
      scatter_ += (*weights_)[t] * (series[i] - mean) * (series[i] - mean) / variance;
    means_[t] = mean / std::sqrt(variance);
  }

  const auto rescaled = [](Drift drift, double scale, double unit) {
    return Drift{drift.level_variance * scale, drift.decay * unit, drift.wave_variance * scale,
                 drift.frequency * unit, drift.damping};
  };
  Point best = Point::Zero();
  if (start) {
    best = point_of(start->noise / variance, rescaled(start->drift, start->noise / variance, unit_));
  } else {
    double least = HUGE_VAL;
    for (Point point : cold_starts()) {
      if (const double value = descend(point, kTrialSteps); value < least) {
        least = value;
        best = point;
      }
    }
  }
  descend(best, kWarmSteps);
  const double noise = std::exp(best[0]);
  return {rescaled(drift_at(best), 1 / noise, 1 / unit_), noise * variance};
}

}  // namespace lingauss
