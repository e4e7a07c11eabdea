#include "latent/climb.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "compute/parallel.h"

namespace lingauss {
namespace {

struct Foothold {
  Vector point;
  Appraisal appraisal;
  /// 0 for a coordinate that presses against its bound, and otherwise 1.
  Vector free;
};

/// L-BFGS whose first guess H at the inverse Hessian is known only through steps, since step = H gradient.
class CurvatureMemory {
 public:
  explicit CurvatureMemory(Index size) : capacity_(std::clamp<Index>(kMostValues / (3 * size), 2, 24)) {}

  [[nodiscard]] bool empty() const { return pairs_.empty(); }
  void clear() { pairs_.clear(); }

  /// False if the objective did not curve downward between the two.
  bool remember(const Foothold& from, const Foothold& to) {
    Pair pair{to.point - from.point, from.appraisal.gradient - to.appraisal.gradient,
              from.appraisal.bold_step - to.appraisal.bold_step, 0};
    pair.curvature = pair.move.dot(pair.gradient_fall);
    if (!(pair.curvature > 1e-3 * std::abs(pair.move.dot(from.appraisal.gradient)))) return false;
    if (std::ssize(pairs_) == capacity_) pairs_.erase(pairs_.begin());
    pairs_.push_back(std::move(pair));
    return true;
  }

  [[nodiscard]] Vector direction(const Appraisal& here) const {
    Vector gradient = here.gradient;
    Vector step = here.bold_step;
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

}  // namespace

Ascent climb(const std::function<Appraisal(const Vector&)>& objective, const Vector& start,
             const Vector& lower, Stopping stopping, const Execution& execution) {
  constexpr double kLongestMove = 2;
  constexpr double kFastConvergence = 0.05;
  const auto visit = [&](const Vector& point) {
    Foothold place{point.cwiseMax(lower), {}, {}};
    place.appraisal = objective(place.point);
    place.free =
        (place.point.array() > lower.array() + 1e-12 || place.appraisal.gradient.array() > 0).cast<double>();
    place.appraisal.gradient.array() *= place.free.array();
    place.appraisal.bold_step.array() *= place.free.array();
    return place;
  };

  Foothold here = visit(start);
  Ascent ascent{{}, {here.appraisal.value}};
  CurvatureMemory memory(start.size());
  double stretch = 1;  // Grows along a ridge or out of a saddle, where there is no curvature to go by.
  for (int steps = 0;; ++steps) {
    const Appraisal& known = here.appraisal;
    const double own_slope =
        std::max(known.gradient.dot(known.safe_step), known.gradient.dot(known.bold_step));
    Vector direction = stretch * memory.direction(known).cwiseProduct(here.free);
    if (!(known.gradient.dot(direction) > 0)) {
      memory.clear();
      direction = known.bold_step;
    }
    ascent.converged = std::max(own_slope, known.gradient.dot(direction)) / 2 <= stopping.least_gain;
    if (ascent.converged || steps == stopping.max_steps) break;
    poll(execution, {"EM steps", steps, 0});

    const bool extrapolated = !memory.empty() || stretch > 1;
    if (extrapolated) direction *= std::min(1.0, kLongestMove / direction.cwiseAbs().maxCoeff());
    const auto gained = [&](const Foothold& place) { return place.appraisal.value > known.value; };
    Foothold next = visit(here.point + direction);
    if (!gained(next) && extrapolated) {
      // The top of the parabola through both values and the slope.
      const double slope = known.gradient.dot(direction);
      const double share = slope / (2 * (slope + (known.value - next.appraisal.value)));
      next = visit(here.point + (share > 0.1 ? share : 0.1) * direction);
      stretch = 1;
    }
    if (!gained(next)) {
      memory.clear();
      next = visit(here.point + known.safe_step);
    }
    // Only rounding can keep an EM step from gaining.
    ascent.converged = !gained(next);
    if (ascent.converged) break;

    const bool fast = next.appraisal.gradient.dot(next.appraisal.bold_step) < kFastConvergence * own_slope;
    if (next.free != here.free) {
      memory.clear();
    } else if (!memory.empty() || (steps > 0 && !fast)) {
      stretch = memory.remember(here, next) ? 1 : std::min(2 * stretch, 1e6);
    }
    here = std::move(next);
    ascent.history.push_back(here.appraisal.value);
  }
  ascent.point = std::move(here.point);
  return ascent;
}

}  // namespace lingauss
