#pragma once

#include "lingauss/tuning.h"
#include "verifier/sample.h"

namespace lingauss {

/// What comes before the model: the stages, and for wide data the axes within which it is fitted.
struct Preprocessing {
  ColumnScaling scaling;
  bool length_norm = false;
  Vector column_energy;
  /// Orthonormal columns, or empty where every column is kept.
  Matrix axes;
  /// What a staged row has outside the axes, for each direction there.
  double outside_variance = 0;

  [[nodiscard]] std::vector<Stage> stages() const;
  /// Raw rows after the stages and the axes. Gaps stay gaps, except that the axes take them as the mean.
  [[nodiscard]] Matrix apply(Rows rows) const;
  [[nodiscard]] Index width() const { return axes.size() > 0 ? axes.cols() : scaling.centre.size(); }

  void exchange(Wire& wire) {
    wire(scaling.centre, scaling.scale, scaling.soften, length_norm, column_energy, axes, outside_variance);
  }
};

/// Centres the sample's columns and scales them. One that was observed too seldom to be scaled becomes 0.
ColumnScaling column_scaling(const TuningSample& sample, Standardization standardization);

/// The leading principal axes of the sample after `scaling`, or an empty matrix if it has few columns.
/// `components` is how many the user asked for, or 0.
Matrix wide_axes(const TuningSample& sample, const ColumnScaling& scaling, Index components,
                 const Execution& execution);

Preprocessing make_preprocessing(const TuningSample& sample, ColumnScaling scaling, bool length_norm,
                                 Matrix axes);

}  // namespace lingauss
