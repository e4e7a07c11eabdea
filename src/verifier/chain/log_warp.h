#pragma once

#include <span>

#include "lingauss/stages.h"
#include "table/profile.h"

namespace lingauss {

/// Of the columns in which nine values in ten are positive, or more. `profiles` are those of `rows`.
LogWarp fit_log_warp(const Matrix& rows, std::span<const ColumnProfile> profiles);

/// `warp`, in those columns alone that are clearly skewed and that it makes less so.
LogWarp in_skewed_columns(LogWarp warp, std::span<const ColumnProfile> profiles);

/// Whether some column of the warp varies so widely that its logarithm is far from a straight line.
bool bends_some_column(const LogWarp& warp, std::span<const ColumnProfile> profiles);

inline bool is_idle(const LogWarp& warp) { return !(warp.floors.array() > 0).any(); }

void apply_log_warp(const LogWarp& warp, Matrix& rows);

/// The value that the warp takes to `warped` in this column.
double undo_log_warp(const LogWarp& warp, Index column, double warped);

}  // namespace lingauss
