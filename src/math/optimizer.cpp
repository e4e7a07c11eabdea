#include "math/optimizer.h"

#include <algorithm>
#include <cmath>

#include "base/parallel.h"

namespace lingauss {
namespace {

/// An extrapolation changes no coordinate by more than this. Coordinates are of order 1, and a noise variance
/// changes by at most e^2.
constexpr double kLongestMove = 2;
/// While a step leaves less than this share of the remaining gain, curvature pairs would only add noise.
constexpr double kFastConvergence = 0.05;
/// The least share of a failed step to try next: the usual safeguard of a backtracking line search.
constexpr double kLeastBacktrack = 0.1;
/// The most that a step is stretched where there is no curvature to go by.
constexpr double kMostStretch = 1e6;

struct Iterate {
  Vector point;
  EmUpdate update;
  /// 0 for a coordinate that presses against its bound, and otherwise 1.
  Vector free;
};

/// L-BFGS whose first guess H at the inverse Hessian is known only through steps, since step = H gradient.
class Lbfgs {
 public:
  explicit Lbfgs(Index size) : capacity_(std::clamp<Index>(kMostValues / (3 * size), 2, kMostPairs)) {}

  [[nodiscard]] bool empty() const { return pairs_.empty(); }
  void clear() { pairs_.clear(); }

  /// False if the objective did not curve downward between the two.
  bool remember(const Iterate& from, const Iterate& to) {
    // A pair whose slope fell by a smaller share would ask for a step over a thousand times as long.
    constexpr double kLeastCurvature = 1e-3;
    Pair pair{to.point - from.point, from.update.gradient - to.update.gradient,
              from.update.overrelaxed_step - to.update.overrelaxed_step, 0};
    pair.curvature = pair.move.dot(pair.gradient_fall);
    if (!(pair.curvature > kLeastCurvature * std::abs(pair.move.dot(from.update.gradient)))) return false;
    if (std::ssize(pairs_) == capacity_) pairs_.erase(pairs_.begin());
    pairs_.push_back(std::move(pair));
    return true;
  }

  /// The two-loop recursion.
  [[nodiscard]] Vector direction(const EmUpdate& here) const {
    Vector gradient = here.gradient;
    Vector step = here.overrelaxed_step;
    std::vector<double> weights(pairs_.size());
    for (Index i = std::ssize(pairs_) - 1; i >= 0; --i) {
      weights[i] = pairs_[i].move.dot(gradient) / pairs_[i].curvature;
      gradient -= weights[i] * pairs_[i].gradient_fall;
      step -= weights[i] * pairs_[i].step_fall;
    }
    for (Index i = 0; i < std::ssize(pairs_); ++i) {
      step += (weights[i] - pairs_[i].gradient_fall.dot(step) / pairs_[i].curvature) * pairs_[i].move;
    }
    return step;
  }

 private:
  /// A pair costs far less than the pass that it may save, so many are kept, within 32 MB.
  static constexpr Index kMostPairs = 24;
  static constexpr Index kMostValues = Index{1} << 22;

  struct Pair {
    Vector move;
    Vector gradient_fall;
    Vector step_fall;
    double curvature;
  };

  Index capacity_;
  std::vector<Pair> pairs_;
};

bool is_finite(const EmUpdate& update) {
  return std::isfinite(update.value) && update.gradient.allFinite() && update.em_step.allFinite() &&
         update.overrelaxed_step.allFinite();
}

}  // namespace

bool is_negligible(double change, double value, const StoppingRule& stopping) {
  constexpr double kMeaninglessNats = 0.01;  // A likelihood ratio of 1.01.
  // A noise variance near its floor leaves a log-likelihood about this accurate.
  constexpr double kRounding = 1e-6;
  return std::abs(change) <= std::max({kMeaninglessNats, kRounding * std::abs(value), stopping.least_gain});
}

Optimum maximize(const std::function<EmUpdate(const Vector&)>& objective, const Vector& start,
                 const Vector& lower, StoppingRule stopping, const Execution& execution) {
  constexpr double kAtBound = 1e-12;  // A step onto the bound lands there to rounding.
  const auto visit = [&](const Vector& point) {
    Iterate iterate{point.cwiseMax(lower), {}, {}};
    iterate.update = objective(iterate.point);
    iterate.free = (iterate.point.array() > lower.array() + kAtBound || iterate.update.gradient.array() > 0)
                       .cast<double>();
    iterate.update.gradient.array() *= iterate.free.array();
    iterate.update.overrelaxed_step.array() *= iterate.free.array();
    return iterate;
  };

  Iterate here = visit(start);
  Optimum optimum{{}, {here.update.value}};
  if (!is_finite(here.update)) return {std::move(here.point), optimum.history, Termination::failed};
  Lbfgs memory(start.size());
  double stretch = 1;  // Grows along a ridge or out of a saddle.
  for (int steps = 0;; ++steps) {
    const EmUpdate& known = here.update;
    const double own_slope =
        std::max(known.gradient.dot(known.em_step), known.gradient.dot(known.overrelaxed_step));
    Vector direction = stretch * memory.direction(known).cwiseProduct(here.free);
    if (!(known.gradient.dot(direction) > 0)) {
      memory.clear();
      direction = known.overrelaxed_step;
    }
    // A quadratic gains half its slope along the step to its top.
    if (std::max(own_slope, known.gradient.dot(direction)) / 2 <= stopping.least_gain) {
      optimum.termination = Termination::converged;
      break;
    }
    if (steps == stopping.max_steps) break;
    poll(execution, {"EM steps", steps, 0});

    const bool extrapolated = !memory.empty() || stretch > 1;
    if (extrapolated) direction *= std::min(1.0, kLongestMove / direction.cwiseAbs().maxCoeff());
    const auto gained = [&](const Iterate& other) {
      return is_finite(other.update) && other.update.value > known.value;
    };
    Iterate next = visit(here.point + direction);
    if (!gained(next) && extrapolated) {
      // The top of the parabola through both values and the slope.
      const double slope = known.gradient.dot(direction);
      const double share = slope / (2 * (slope + (known.value - next.update.value)));
      next = visit(here.point + (share > kLeastBacktrack && share < 1 ? share : kLeastBacktrack) * direction);
      stretch = 1;
    }
    if (!gained(next)) {
      memory.clear();
      next = visit(here.point + known.em_step);
    }
    if (!gained(next)) {
      const bool rounding = is_finite(next.update) &&
                            is_negligible(known.gradient.dot(known.em_step) / 2, known.value, stopping);
      optimum.termination = rounding ? Termination::converged : Termination::failed;
      break;
    }

    const bool fast = next.update.gradient.dot(next.update.overrelaxed_step) < kFastConvergence * own_slope;
    if (next.free != here.free) {
      memory.clear();
    } else if (!memory.empty() || (steps > 0 && !fast)) {
      stretch = memory.remember(here, next) ? 1 : std::min(2 * stretch, kMostStretch);
    }
    here = std::move(next);
    optimum.history.push_back(here.update.value);
  }
  optimum.point = std::move(here.point);
  return optimum;
}

}  // namespace lingauss
