#include "verifier/chain/log_warp.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace lingauss {
namespace {

double short_of_overflow(double value) {
  return std::clamp(value, std::numeric_limits<double>::lowest(), std::numeric_limits<double>::max());
}

}  // namespace

LogWarp fit_log_warp(const Matrix& rows, std::span<const ColumnProfile> profiles) {
  constexpr Index kLeastCells = 10;  // Fewer have no deciles.
  // New values pass the training range a little, and should keep their logarithms there.
  constexpr double kFloorUnderLeast = 4;
  Eigen::RowVectorXd least = Eigen::RowVectorXd::Constant(rows.cols(), INFINITY);
  for (Index i = 0; i < rows.rows(); ++i)
    least = (rows.row(i).array() > 0).select(least.cwiseMin(rows.row(i)), least);
  LogWarp warp{.floors = Vector::Zero(rows.cols())};
  for (Index j = 0; j < rows.cols(); ++j) {
    if (profiles[j].count >= kLeastCells && profiles[j].deciles().low > 0)
      warp.floors[j] = least[j] / kFloorUnderLeast;
  }
  return warp;
}

LogWarp in_skewed_columns(LogWarp warp, std::span<const ColumnProfile> profiles) {
  // Of the upper decile's distance from the median to the lower one's. A log-normal column has this where its
  // logarithms deviate by 0.32, and a normal one of 100 cells about once in 50.
  constexpr double kClearSkew = 1.5;
  for (Index j = 0; j < warp.floors.size(); ++j) {
    if (warp.floors[j] == 0) continue;
    const auto [low, high] = profiles[j].deciles();
    const double median = profiles[j].centre();
    const double skew = (high - median) / (median - low);
    const double skew_of_logs = std::log(high / median) / std::log(median / low);
    if (!(skew > kClearSkew && skew * skew_of_logs > 1)) warp.floors[j] = 0;
  }
  return warp;
}

bool bends_some_column(const LogWarp& warp, std::span<const ColumnProfile> profiles) {
  constexpr double kWideRatio = 1.5;  // Within it, a logarithm leaves its chord by a twentieth of its rise.
  for (Index j = 0; j < warp.floors.size(); ++j) {
    if (warp.floors[j] == 0) continue;
    if (const auto [low, high] = profiles[j].deciles(); high > kWideRatio * low) return true;
  }
  return false;
}

void apply_log_warp(const LogWarp& warp, Matrix& rows) {
  for (Index i = 0; i < rows.rows(); ++i) {
    for (Index j = 0; j < rows.cols(); ++j) {
      if (warp.floors[j] == 0) continue;
      const double ratio = short_of_overflow(rows(i, j) / warp.floors[j]);
      rows(i, j) = ratio < 1 ? -std::log(2 - ratio) : std::log(ratio);
    }
  }
}

double undo_log_warp(const LogWarp& warp, Index column, double warped) {
  if (warp.floors[column] == 0) return warped;
  return short_of_overflow(warp.floors[column] * (warped < 0 ? 2 - std::exp(-warped) : std::exp(warped)));
}

}  // namespace lingauss
