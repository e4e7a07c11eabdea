#include "related/keyed_sample.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <tuple>

#include "base/row_bits.h"
#include "related/row_order.h"

namespace lingauss {

Index KeyedSample::budget() const {
  constexpr RowSamplePass::Size kSize{2000, 200'000, 2'000'000};
  return kSize.rows(columns());
}

void KeyedSample::add(const Block& block) {
  if (candidates_.empty()) return;
  const Rows& keys = block.table.keys();
  for (const auto* listed : {&candidates_.groups, &candidates_.times}) {
    for (const Index key : *listed) {
      if (key < 0 || key >= keys.cols())
        fail("key ", key, " is said to relate the rows, and they have ", keys.cols(), " keys");
    }
  }
  for (Index i = 0; i < block.rows.rows(); ++i, ++seen_) {
    kept_.push_back({SampledRow::of(block, i, RowBits(seed_, block.first_row + i)()), Vector(keys.cols())});
    keys.copy_row(i, kept_.back().keys.data());
    if (std::ssize(kept_) > 2 * std::max(budget(), kept_after_thinning_)) thin_out();
  }
}

void KeyedSample::merge(const KeyedSample& other) {
  kept_.insert(kept_.end(), other.kept_.begin(), other.kept_.end());
  seen_ += other.seen_;
  if (std::ssize(kept_) > 2 * std::max(budget(), kept_after_thinning_)) thin_out();
}

void KeyedSample::exchange(Wire& wire) { wire(candidates_, seed_, kept_, seen_, kept_after_thinning_); }

void KeyedSample::finish() {
  if (seen_ > budget()) thin_out();
}

std::vector<std::vector<Index>> KeyedSample::by_group(const KeyChoice& choice, bool needs_time) const {
  std::vector<std::tuple<std::uint64_t, double, std::uint64_t, Index>> sorted;
  for (Index k = 0; k < std::ssize(kept_); ++k) {
    RowPlace place(kept_[k].keys.data(), choice);
    if (!needs_time && !std::isfinite(place.time)) place.time = std::numeric_limits<double>::max();
    if (place.is_known()) {
      sorted.emplace_back(scramble(std::bit_cast<std::uint64_t>(place.group + 0.0) ^ seed_), place.time,
                          kept_[k].cells.key, k);
    }
  }
  std::ranges::sort(sorted);
  std::vector<std::vector<Index>> groups;
  for (std::size_t k = 0; k < sorted.size(); ++k) {
    if (k == 0 || std::get<0>(sorted[k]) != std::get<0>(sorted[k - 1])) groups.emplace_back();
    groups.back().push_back(std::get<3>(sorted[k]));
  }
  return groups;
}

void KeyedSample::thin_out() {
  // The group of rank g keeps budget / g^2 rows, or this many. That is under three budgets in all.
  constexpr Index kLeastOfGroup = 32;
  const Index most = budget();
  KeyChoice choice;
  if (!candidates_.times.empty()) choice.time = {candidates_.times[0]};
  std::vector<Index> keys = candidates_.groups;
  if (!choice.time.empty()) keys.push_back(-1);
  std::vector<bool> is_kept(kept_.size());
  for (const Index key : keys) {
    choice.group = key;
    const std::vector<std::vector<Index>> groups = by_group(choice, false);
    for (Index rank = 1; rank <= std::min(std::ssize(groups), most / kLeastOfGroup); ++rank) {
      const std::vector<Index>& group = groups[rank - 1];
      const Index count = std::min(std::ssize(group), std::max(most / (rank * rank), kLeastOfGroup));
      for (Index k = 0; k < count; ++k) is_kept[group[k]] = true;
    }
  }
  std::vector<Row> kept;
  for (std::size_t k = 0; k < kept_.size(); ++k) {
    if (is_kept[k]) kept.push_back(std::move(kept_[k]));
  }
  kept_ = std::move(kept);
  kept_after_thinning_ = std::ssize(kept_);
}

SampledRowsAndKeys KeyedSample::rows_for(const KeyChoice& choice, Index most) const {
  constexpr Index kWantedGroups = 150;  // Their covariance rests on their number, however large they are.
  constexpr Index kStretch = 500;
  const std::vector<std::vector<Index>> groups = by_group(choice, true);
  const Index most_of_group =
      std::ssize(kept_) <= most ? most : most / std::clamp<Index>(std::ssize(groups), 1, kWantedGroups);
  std::vector<const SampledRow*> chosen;
  std::vector<const Vector*> keys;
  for (const std::vector<Index>& group : groups) {
    if (std::ssize(chosen) >= most) break;
    const Index count = std::min(std::ssize(group), most_of_group);
    const Index stretches = std::max<Index>(count / kStretch, 1);
    for (Index k = 0; k < count; ++k) {
      const Index skipped = (std::ssize(group) - count) * (2 * (k * stretches / count) + 1) / (2 * stretches);
      const Row& row = kept_[group[k + skipped]];
      chosen.push_back(&row.cells);
      keys.push_back(&row.keys);
    }
  }
  SampledRowsAndKeys result{RowSample::of(chosen),
                            Matrix(std::ssize(keys), keys.empty() ? 0 : keys[0]->size())};
  for (Index i = 0; i < result.keys.rows(); ++i) result.keys.row(i) = *keys[i];
  return result;
}

std::vector<std::vector<Index>> KeyedSample::times() const {
  constexpr double kDay = 86'400;
  const auto holds_for = [&](Index key, const auto& test) {
    return std::ranges::all_of(
        kept_, [&](const Row& row) { return std::isnan(row.keys[key]) || test(row.keys[key]); });
  };
  std::vector<std::vector<Index>> ways;
  for (const Index date : candidates_.times) {
    ways.push_back({date});
    if (!holds_for(date, [](double time) { return std::fmod(time, kDay) == 0; })) continue;
    for (const Index clock : candidates_.times) {
      if (clock != date && holds_for(clock, [](double time) { return time >= 0 && time <= kDay; }))
        ways.push_back({date, clock});
    }
  }
  return ways;
}

}  // namespace lingauss
