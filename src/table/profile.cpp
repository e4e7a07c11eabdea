#include "table/profile.h"

#include <algorithm>
#include <span>

#include "base/parallel.h"
#include "base/row_bits.h"

namespace lingauss {
namespace {

/// How far past its outer deciles a cell lies at each `Farness`, in their distance apart.
constexpr std::array kReaches{0.8, 2.7, 9.0};
/// Fewer say little about a column's spread.
constexpr std::size_t kLeastCellsForDeciles = 8;

ValueRange outer_deciles(std::span<const double> sorted) {
  const std::size_t outside = std::min(std::max<std::size_t>(1, sorted.size() / 10), (sorted.size() - 1) / 2);
  return {.low = sorted[outside], .high = sorted[sorted.size() - 1 - outside]};
}

/// Few cells measure the deciles badly, so their limits lie further out.
ValueRange past_deciles(ValueRange deciles, std::size_t cells, double reach) {
  constexpr double kCellsThatDoubleIt = 20;
  return deciles.widened(reach * (deciles.width() * (1 + kCellsThatDoubleIt / static_cast<double>(cells))));
}

}  // namespace

ValueRange ColumnProfile::deciles() const { return outer_deciles(sorted); }

std::vector<ValueCount> ColumnProfile::repeated() const {
  std::vector<ValueCount> found;
  for (std::size_t i = 1; i < sorted.size(); ++i) {
    if (sorted[i] != sorted[i - 1]) continue;
    if (found.empty() || found.back().value != sorted[i]) found.push_back({.value = sorted[i], .count = 1});
    ++found.back().count;
  }
  std::ranges::stable_sort(found, std::greater(), &ValueCount::count);
  return found;
}

std::array<ValueRange, 3> ColumnProfile::limits() const {
  std::array<ValueRange, 3> found;
  if (sorted.size() < kLeastCellsForDeciles) return found;
  // A column that is mostly one value, such as 0, is judged by its other values.
  std::vector<double> cells = sorted;
  if (spread() == 0) std::erase(cells, centre());
  if (cells.size() < kLeastCellsForDeciles || outer_deciles(cells).width() == 0) return found;
  const ValueRange usual = outer_deciles(cells);
  const std::span<const double> positive(std::ranges::upper_bound(cells, 0.0), cells.end());
  for (std::size_t level = 0; level < found.size(); ++level) {
    auto [low, high] = past_deciles(usual, cells.size(), kReaches[level]);
    // The long tail of a column of amounts is not far out if it is not so among their logarithms.
    if (usual.low >= 0 && positive.size() >= kLeastCellsForDeciles) {
      const auto [least, most] = outer_deciles(positive);
      const ValueRange logged{.low = std::log(least), .high = std::log(most)};
      const double reach = std::min(kReaches[level], kReaches[1]);
      high = std::max(high, std::exp(past_deciles(logged, positive.size(), reach).high));
    }
    found[level] = {.low = std::min(centre(), low), .high = std::max(centre(), high)};
  }
  return found;
}

std::vector<ValueCount> ColumnProfile::isolated(bool at_high_end) const {
  // Next to a handful of distinct values, as on a rating scale, a long step is less surprising.
  constexpr double kWidthsFromFew = 2.5;
  const Index size = std::ssize(ends);
  const auto inward = [&](Index k) { return ends[at_high_end ? size - 1 - k : k]; };
  const bool many = size == Index{2} * ColumnSketch::kEndValues;
  const auto apart = [&](Index a, Index b) { return std::abs(inward(a).value - inward(b).value); };
  for (Index far = std::min<Index>(2, size - 2); far > 0; --far) {
    // The value at the other end may be isolated too.
    const Index last = many && apart(far, size - 1) > 2 * apart(far, size - 2) ? size - 2 : size - 1;
    if (apart(far - 1, far) > (many ? 1 : kWidthsFromFew) * apart(far, last))
      return far == 1 ? std::vector{inward(0)} : std::vector{inward(0), inward(1)};
  }
  return {};
}

void ColumnSketch::insert(End& end, ValueCount cells) {
  const auto place = std::ranges::lower_bound(end, cells.value, {}, &ValueCount::value) - end.begin();
  if (place == kEndValues) return;
  if (end[place].value != cells.value) {
    std::shift_right(end.begin() + place, end.end(), 1);
    end[place] = {.value = cells.value};
  }
  end[place].count += cells.count;
}

void ColumnSketch::keep(KeyedCell cell) {
  if (std::ssize(kept_) < most_kept_) {
    kept_.push_back(cell);
    if (std::ssize(kept_) == most_kept_) std::ranges::make_heap(kept_, {}, &KeyedCell::key);
  } else if (cell.key < kept_.front().key) {
    std::ranges::pop_heap(kept_, {}, &KeyedCell::key);
    kept_.back() = cell;
    std::ranges::push_heap(kept_, {}, &KeyedCell::key);
  }
}

void ColumnSketch::merge(const ColumnSketch& other) {
  most_kept_ = std::max(most_kept_, other.most_kept_);
  count_ += other.count_;
  is_whole_ = is_whole_ && other.is_whole_;
  for (const ValueCount cells : other.lowest_) insert(lowest_, cells);
  for (const ValueCount cells : other.negated_highest_) insert(negated_highest_, cells);
  for (const KeyedCell cell : other.kept_) keep(cell);
}

ColumnProfile ColumnSketch::profile() const {
  ColumnProfile found{.count = count_, .is_whole = is_whole_};
  found.ends.reserve(std::size_t{2} * kEndValues);
  const auto append = [&](double value, Index count) {
    if (count > 0 && (found.ends.empty() || value > found.ends.back().value))
      found.ends.push_back({.value = value + 0.0, .count = count});  // The sum turns -0 into 0.
  };
  for (const auto [value, count] : lowest_) append(value, count);
  for (int k = kEndValues - 1; k >= 0; --k) append(-negated_highest_[k].value, negated_highest_[k].count);
  for (const KeyedCell cell : kept_) found.sorted.push_back(cell.value);
  std::ranges::sort(found.sorted);
  return found;
}

double quantile_of(Vector values, double share) {
  double* const place = values.data() + static_cast<Index>(share * static_cast<double>(values.size() - 1));
  std::nth_element(values.data(), place, values.data() + values.size());
  return *place;
}

std::vector<ColumnProfile> profile_columns(const Rows& rows, const Execution& execution, Index most_kept) {
  constexpr Index kColumnsInTask = 32;  // Their samples stay in the cache.
  std::vector<ColumnProfile> profiles(rows.cols());
  // In the order of their keys, the first rows fill the samples and the others only pass by.
  std::vector<std::pair<std::uint64_t, Index>> keyed(rows.rows());
  for (Index i = 0; i < rows.rows(); ++i) keyed[i] = {RowBits(0, i)(), i};
  std::ranges::nth_element(keyed, keyed.begin() + std::min(most_kept, rows.rows()));
  for_each_tile(execution, rows.cols(), kColumnsInTask, [&](Index first, Index count, int) {
    std::vector<ColumnSketch> sketches(count, ColumnSketch(most_kept));
    for (const auto& row : keyed) {
      rows.visit_row(row.second, [&](const auto* cells) {
        for (Index j = 0; j < count; ++j) sketches[j].add(cells[first + j], row.first);
      });
    }
    for (Index j = 0; j < count; ++j) profiles[first + j] = sketches[j].profile();
  });
  return profiles;
}

}  // namespace lingauss
