#include "table/label_columns.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace lingauss {

void LabelColumns::start(Index columns) {
  if (columns_ > 0) return;
  columns_ = columns;
  repeats_.resize(columns);
  steady_.resize(columns);
  std::iota(steady_.begin(), steady_.end(), 0);
}

template <class T>
void LabelColumns::add_row(Index label, bool is_repeated, const T* values) {
  // Two megabytes of values, but enough identities to hold some repeats.
  constexpr Index kMostValues = Index{1} << 18;
  constexpr Index kLeastFollowed = 128;
  if (const auto place = places_.find(label); place != places_.end()) {
    Identity& known = identities_[place->second];
    known.is_repeated = true;
    std::erase_if(steady_, [&](Index j) {
      repeats_[j] += values[j] == known.values[j] ? 1 : 0;
      if (std::isnan(known.values[j])) known.values[j] = values[j];
      return values[j] != known.values[j] && !std::isnan(values[j]);
    });
  } else if (std::ssize(identities_) < std::max(kLeastFollowed, kMostValues / columns_)) {
    places_.emplace(label, identities_.size());
    identities_.push_back(
        {.label = label, .is_repeated = is_repeated, .values = {values, values + columns_}});
  }
}

void LabelColumns::add(const Block& block, Index i) {
  start(block.rows.cols());
  if (steady_.empty() || block.rows.cols() != columns_) return;
  block.rows.visit_row(i, [&](const auto* row) { add_row(block.labels[i], false, row); });
}

void LabelColumns::merge(const LabelColumns& other) {
  start(other.columns_);
  if (other.columns_ != columns_) return;
  std::erase_if(steady_, [&](Index j) { return !std::ranges::binary_search(other.steady_, j); });
  for (const Index j : steady_) repeats_[j] += other.repeats_[j];
  for (const auto& [label, is_repeated, values] : other.identities_)
    add_row(label, is_repeated, values.data());
}

void LabelColumns::exchange(Wire& wire) {
  if (steady_.empty()) identities_.clear();
  wire(columns_, steady_, repeats_, identities_);
  places_.clear();
  for (std::size_t k = 0; k < identities_.size(); ++k) places_.emplace(identities_[k].label, k);
}

std::vector<Index> LabelColumns::found() const {
  // With fewer, a coarse measurement can repeat exactly by chance.
  constexpr Index kLeastIdentities = 5;
  constexpr Index kLeastRepeats = 20;
  // An attribute such as an age is shared by many. An identity's number is shared only by a slip.
  constexpr double kNearlyAll = 0.9;
  if (std::ssize(steady_) == columns_ ||
      std::ranges::count_if(identities_, &Identity::is_repeated) < kLeastIdentities)
    return {};
  std::vector<Index> columns;
  for (const Index j : steady_) {
    if (repeats_[j] < kLeastRepeats) continue;
    std::vector<double> values;
    for (const Identity& identity : identities_) {
      if (!std::isnan(identity.values[j])) values.push_back(identity.values[j]);
    }
    std::ranges::sort(values);
    const auto distinct = std::ranges::unique(values).begin() - values.begin();
    if (static_cast<double>(distinct) >= kNearlyAll * static_cast<double>(identities_.size()))
      columns.push_back(j);
  }
  return columns;
}

}  // namespace lingauss
