#pragma once

#include <optional>

#include "related/drift.h"
#include "related/row_order.h"

namespace lingauss {

/// Maximum likelihood for one direction of complete rows, by Fisher's scoring on a scalar Kalman filter.
class DriftFitter {
 public:
  struct Estimate {
    /// Its variances are multiples of the noise's.
    Drift drift;
    double noise = 1;
  };

  /// `weights` has one for each moment. Both must outlive this.
  DriftFitter(const RowOrder& order, const Vector& weights);

  /// `series` has a value for each row, about a mean of 0. From a `start` it takes only a few steps.
  [[nodiscard]] Estimate fit(const Vector& series, const std::optional<Estimate>& start);

 private:
  /// The logarithms of the noise's variance and of the drift's parameters, for a series of variance 1 whose
  /// typical step is 1.
  using Point = Eigen::Array<double, 1 + Drift::kParameters, 1>;

  /// Writes each moment's innovation and its variance.
  void filter(const Point& point, double* innovations, double* variances) const;
  /// -2 log-likelihood. It leaves the filter's results in the last rows of `innovations_` and `variances_`.
  double misfit(const Point& point);
  double descend(Point& point, int steps);
  [[nodiscard]] std::vector<Point> cold_starts() const;

  const RowOrder* order_;
  const Vector* weights_;
  double unit_;
  /// The distinct steps, and each moment's place among them.
  std::vector<double> steps_;
  std::vector<Index> step_places_;
  /// Of each moment: 1 / rows, and the series' mean.
  Vector noise_shares_;
  Vector means_;
  /// About those means.
  double freedom_ = 0;
  double scatter_ = 0;
  /// A row for a nudge of each parameter, and one for the point itself.
  Matrix innovations_;
  Matrix variances_;
};

}  // namespace lingauss
