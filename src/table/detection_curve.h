#pragma once

#include <optional>

#include "table/column_moments.h"

namespace lingauss {

/// The observed cells of each of a table's columns, or of each of its rows. One with no count takes no part.
struct Levels {
  Vector counts;
  Vector means;
  /// About those means.
  Vector squares;
  /// In each, with the gaps.
  double cells = 0;

  static Levels of(const ColumnMoments& moments);

  /// Leaves out those that lie far from the others, as an age does among intensities.
  void keep_one_kind();
  /// Whether the deviations grow with the means, as those of intensities do until their logarithms are taken.
  [[nodiscard]] bool need_logarithms() const;
};

/// The curve, if the lower ones plainly have more gaps. With `is_demanded` it needs only some gaps.
std::optional<DetectionCurve> find_detection_curve(const Levels& levels, bool is_demanded);

/// Whether every column's ends are those of ratings, scores or genotypes, which no instrument fails to
/// detect.
bool has_scale_of_ratings(const ColumnMoments& moments);

/// The limits of a latent model: those that were given, or those of the curve that its columns show.
DetectionLimit with_detection_curve(DetectionLimit given, const ColumnMoments& moments);

/// Throws `InvalidInput` if a curve is demanded of gaps that have limits.
bool may_have_curve(const DetectionLimit& given, const ColumnMoments& moments);

}  // namespace lingauss
