#pragma once

#include "lingauss/tuning.h"
#include "tuning/folds/sample.h"

namespace lingauss {

/// Wider data is first cut to its leading axes, since a fit costs the cube of the width.
inline constexpr Index kMostDenseColumns = 1024;

/// What comes before the model: the stages, and the axes within which it is fitted.
struct Preprocessing {
  /// Of a row, before the stages and after them.
  Index columns = 0;
  std::vector<Stage> stages;
  /// Orthonormal columns: wide data's leading axes, or the span of rows that are fewer than the columns.
  /// Empty where the model is fitted to the columns themselves.
  Matrix axes;
  /// What a staged row has outside the axes, for each direction there.
  double outside_variance = 0;
  /// The directions outside the rows' span that the model keeps all the same.
  Index unseen_directions = 0;

  /// Raw rows after the stages and the axes. Gaps stay gaps, except that the axes take them as the mean.
  [[nodiscard]] Matrix apply(Rows rows, Index first_row = 0) const;
  [[nodiscard]] Index width() const { return axes.size() > 0 ? axes.cols() : columns; }
  [[nodiscard]] bool keeps_every_direction() const { return columns <= kMostDenseColumns; }

  void exchange(Wire& wire);
};

/// Centres the sample's columns and scales them. One that was observed too seldom to be scaled becomes 0.
ColumnScaling column_scaling(const TuningSample& sample, Standardization standardization);

/// `logs`, unless they change no column, and then such a scaling.
std::vector<Stage> column_stages(const TuningSample& sample, const LogWarp& logs,
                                 Standardization standardization, const Execution& execution);

/// `Preprocessing::axes` for the sample's rows after `stages`. `components` is how many the user asked for,
/// or 0.
Matrix fitting_axes(const Matrix& rows, std::span<const Stage> stages, Index components,
                    const Execution& execution);

/// `stages` work on each column alone.
Preprocessing make_preprocessing(const Matrix& rows, std::vector<Stage> stages, bool length_norm,
                                 Matrix axes);

void fill_gaps_with_zero(Matrix& rows);

}  // namespace lingauss
