#include "identity/fit/row_record.h"

#include <cmath>
#include <numeric>

namespace lingauss {

bool length_tells_scale(const Vector& sizes) {
  constexpr Index kLeastColumns = 16;  // With fewer, an ordinary row can lie near 0.
  constexpr double kGreatestShare = 0.25;
  return sizes.size() >= kLeastColumns && sizes.cwiseAbs2().maxCoeff() < kGreatestShare * sizes.squaredNorm();
}

RowRecord record_of(const ScreenReport& screen) {
  constexpr Index kLeastRows = 20;
  // Lengths that are free vary about as much as one column does. Those of unit vectors that were rounded to
  // three decimals vary a hundredth as much.
  constexpr double kOneLength = 0.05;
  RowRecord record{.zeros = screen.zeros_are_ordinary ? ZeroRows::ordinary : ZeroRows::failed};
  Vector sizes = Vector::Zero(std::ssize(screen.columns));
  Vector widths = sizes;
  for (Index j = 0; j < sizes.size(); ++j) {
    if (screen.columns[j].ends.empty()) continue;
    const ValueRange range = screen.columns[j].range();
    sizes[j] = std::max(-range.low, range.high);
    widths[j] = range.width();
  }
  if (screen.measured_rows < kLeastRows || !(screen.lengths.low > 0) || !length_tells_scale(sizes))
    return record;
  record.least_length = screen.lengths.low;
  record.most_length = screen.lengths.high;
  if (screen.lengths.width() < kOneLength * widths.mean())
    record.least_length = record.most_length = std::midpoint(screen.lengths.low, screen.lengths.high);
  return record;
}

Vector column_deviations(const JointBayesian& model) {
  const auto& [mean, projection, basis, psi, residuals] = model.parameters();
  Vector deviations = Vector::Constant(mean.size(), std::numeric_limits<double>::infinity());
  for (Index j = 0; j < mean.size(); ++j) {
    if (!model.uses_column(j)) continue;
    deviations[j] =
        std::max(std::sqrt(basis.row(j).cwiseAbs2().dot((1 + psi.array()).matrix())), residuals[j]);
  }
  return deviations;
}

double far_deviations_of(const JointBayesian& model, const ScreenReport& screen) {
  // As for a verifier: an outlier of a normal column, and past the training range by that range's width.
  constexpr double kOutlier = 24;
  constexpr double kTimesTheFarthest = 3;
  const Vector deviations = column_deviations(model);
  double farthest = 0;
  for (Index j = 0; j < deviations.size(); ++j) {
    if (screen.columns[j].ends.empty()) continue;
    const auto [low, high] = screen.columns[j].range();
    const double mean = model.parameters().mean[j];
    farthest = std::max(farthest, std::max(mean - low, high - mean) / deviations[j]);
  }
  return std::max(kOutlier, kTimesTheFarthest * farthest);
}

}  // namespace lingauss
