#include "table/censoring.h"

#include <cmath>
#include <limits>

#include "base/checks.h"

namespace lingauss {
namespace {

double limit_of_cell(const Rows& limits, Index i, Index j) {
  if (limits.cols() == 0) return std::numeric_limits<double>::quiet_NaN();
  return limits.visit_row(limits.rows() == 1 ? 0 : i,
                          [j](const auto* row) { return static_cast<double>(row[j]); });
}

}  // namespace

void find_censored(const Cells& cells, Index i, Index first_row, const Vector& detection_limits,
                   std::vector<CensoredCell>& found, const SoftEdges& edges) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  found.clear();
  if (cells.limits().empty() && detection_limits.size() == 0) return;
  // The gaps first, without a branch that their scatter would defeat.
  found.resize(cells.cols());
  Index gaps = 0;
  cells.dense().visit_row(i, [&](const auto* row) {
    for (Index j = 0; j < cells.cols(); ++j) {
      found[gaps].column = j;
      gaps += std::isnan(row[j]) ? 1 : 0;
    }
  });
  Index count = 0;
  for (Index k = 0; k < gaps; ++k) {
    const Index j = found[k].column;
    double low = limit_of_cell(cells.limits().above, i, j);
    double high = limit_of_cell(cells.limits().below, i, j);
    SoftEdge edge;
    if (std::isnan(low) && std::isnan(high) && detection_limits.size() > 0) {
      high = detection_limits[j];
      if (edges.widths.size() > 0) edge = {edges.widths[j], edges.chance};
    }
    low = std::isnan(low) ? -kInfinity : low;
    high = std::isnan(high) ? kInfinity : high;
    if (!(low < high)) {
      fail_at_row(first_row + i, "has a gap in ", mention::column(j), " that is said to lie both below ",
                  high, " and above ", low, ". Give each gap the one limit that it passed, and ",
                  mention::gap(), " for the other");
    }
    found[count] = {j, low, high, edge};
    count += low > -kInfinity || high < kInfinity ? 1 : 0;
  }
  found.resize(count);
}

}  // namespace lingauss
