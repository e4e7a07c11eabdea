#pragma once

#include "lingauss/tuning.h"
#include "verifier/sample.h"

namespace lingauss {

/// Each column's mean and variance over the rows that are not wild.
class ColumnPass : public Pass {
 public:
  static constexpr std::string_view kKind = "columns";

  ColumnPass() = default;
  explicit ColumnPass(WildScreen screen);

  [[nodiscard]] std::string_view kind() const override { return kKind; }
  void add(const Block& block, const Execution& execution) override;
  void merge(const Pass& other) override;
  void exchange(Wire& wire) override { wire(screen_, sums_, wild_rows_); }

  [[nodiscard]] ColumnScaling scaling(Standardization standardization) const;
  [[nodiscard]] Index wild_rows() const { return wild_rows_; }

 private:
  WildScreen screen_;
  /// The count, sum and sum of squares about the screen's centre, which is near enough the mean.
  Matrix sums_;
  Index wild_rows_ = 0;
};

/// What comes before the model: the stages, and for wide data the axes within which it is fitted.
struct Front {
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

/// The leading principal axes of the sample after `scaling`, or an empty matrix if it has few columns.
/// `components` is how many the user asked for, or 0.
Matrix wide_axes(const TuningSample& sample, const ColumnScaling& scaling, Index components,
                 const Execution& execution);

Front make_front(const TuningSample& sample, ColumnScaling scaling, bool length_norm, Matrix axes);

}  // namespace lingauss
