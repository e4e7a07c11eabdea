#pragma once

#include <string_view>
#include <variant>

#include "lingauss/matrix.h"

// What a verifier may do to a row before its model sees it.

namespace lingauss {

/// z = (x - centre) * scale in each column. Softening then gives z / (1 + z^2)^(1/4), which draws in long
/// tails.
struct ColumnScaling {
  Vector centre;
  Vector scale;
  bool soften = false;
};

/// The row x becomes x `linear` + `offset`. A row with gaps cannot pass.
struct AffineMap {
  Matrix linear;
  Vector offset;
};

/// Scales a row to `length`. A row of zeros stays as it is.
struct LengthScaling {
  double length = 1;
  /// Each column's mean square, from which the length of a row with gaps is estimated. Empty if all alike.
  Vector column_energy = {};
};

/// Maps column j along straight lines through the points (`knots(j, k)`, `scores(j, k)`), and straight on
/// beyond them. Each row of `knots` ascends.
struct RankWarp {
  Matrix knots;
  Matrix scores;
};

/// Appends columns to a row: exp(-`sharpness` |z - landmark|^2) for each landmark, times `weights`. Here z is
/// (x - `centre`) `axes`, times `scales` in each column, and scaled to length 1 if `unit_length`.
struct KernelFeatures {
  Vector centre;
  /// Orthonormal columns.
  Matrix axes;
  Vector scales;
  bool unit_length = false;
  Matrix landmarks;
  double sharpness = 1;
  Matrix weights;
  /// A row with gaps gets its expected z, where x has the variance `noise` in every direction and these
  /// further ones along the axes. If z's expected square error passes `largest_error`, the new columns are
  /// gaps.
  Vector variances;
  double noise = 1;
  double largest_error = 0;
};

/// With r = x / floor, a column becomes log(r), and under its floor -log(2 - r). That joins smoothly, takes 0
/// for half of the floor, and falls slowly through the negative numbers. A column whose floor is 0 stays as
/// it is.
struct LogWarp {
  Vector floors;
};

using Stage = std::variant<ColumnScaling, AffineMap, LengthScaling, RankWarp, KernelFeatures, LogWarp>;

/// The name that a model file has for this kind of stage, such as "column_scaling".
std::string_view name_of(const Stage& stage);

}  // namespace lingauss
