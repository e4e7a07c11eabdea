#include "metrics/hull.h"

#include "base/checks.h"

namespace lingauss {

void check_costs(const CostModel& costs) {
  if (!(costs.p_target > 0 && costs.p_target < 1))
    fail(mention::option("p_target"), " is ", costs.p_target, "; it must lie between 0 and 1");
  if (!(costs.miss_cost > 0 && costs.false_alarm_cost > 0)) fail("both costs must be positive");
}

double share_below(std::span<const double> sorted, double threshold) {
  return static_cast<double>(std::ranges::lower_bound(sorted, threshold) - sorted.begin()) / sorted.size();
}

double threshold_at_rate(std::span<const double> sorted, double rate, std::string_view name,
                         std::string_view things) {
  constexpr double kBeyondAll = std::numeric_limits<double>::infinity();
  if (!(rate > 0 && rate <= 1)) fail("the ", name, " is ", rate, "; it must be above 0 and at most 1");
  constexpr double kRoundingUp = 1 + 1e-12;  // 0.29 of 100 is 29, though the product falls just short.
  const auto allowed = static_cast<std::size_t>(rate * static_cast<double>(sorted.size()) * kRoundingUp);
  if (allowed == 0) {
    fail("a ", name, " of ", rate, " takes at least ", std::ceil(1 / rate), " ", things,
         " to measure, and there are ", sorted.size());
  }
  if (allowed >= sorted.size()) return -kBeyondAll;
  const double highest_rejected = sorted[sorted.size() - 1 - allowed];
  if (highest_rejected == kBeyondAll)
    fail("no threshold gives a ", name, " of ", rate, ", since more ", things, " than that score infinity");
  return std::nextafter(highest_rejected, kBeyondAll);
}

}  // namespace lingauss
