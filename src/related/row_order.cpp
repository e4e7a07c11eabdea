#include "related/row_order.h"

#include <algorithm>
#include <tuple>

#include "base/checks.h"

namespace lingauss {

bool has_keys(const Cells& rows, const KeyChoice& choice) {
  const Index count = rows.keys().cols();
  if (choice.empty() || count == 0) return false;
  if (choice.group >= count || std::ranges::any_of(choice.time, [&](Index key) { return key >= count; }))
    fail("the rows have ", count, " keys, which is fewer than those of the fit had");
  return true;
}

RowOrder::RowOrder(const Rows& keys, const KeyChoice& choice) {
  std::vector<std::tuple<double, double, Index>> known;
  for (Index i = 0; i < keys.rows(); ++i) {
    const RowPlace place = keys.visit_row(i, [&](const auto* row) { return RowPlace(row, choice); });
    if (place.is_known()) {
      known.emplace_back(place.group, place.time, i);
      continue;
    }
    starts_.push_back(std::ssize(rows_));
    steps_.push_back(HUGE_VAL);
    rows_.push_back(i);
  }
  std::ranges::sort(known);
  for (std::size_t k = 0; k < known.size(); ++k) {
    const auto [group, time, row] = known[k];
    const bool goes_on = k > 0 && std::get<0>(known[k - 1]) == group;
    if (const double step = goes_on ? time - std::get<1>(known[k - 1]) : HUGE_VAL; step > 0) {
      starts_.push_back(std::ssize(rows_));
      steps_.push_back(step);
    }
    rows_.push_back(row);
  }
  starts_.push_back(std::ssize(rows_));
}

double RowOrder::typical_step() const {
  std::vector<double> steps = steps_;
  std::erase(steps, HUGE_VAL);
  if (steps.empty()) return 1;
  const auto middle = steps.begin() + std::ssize(steps) / 2;
  std::ranges::nth_element(steps, middle);
  return *middle;
}

}  // namespace lingauss
