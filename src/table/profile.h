#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include "base/wire.h"
#include "lingauss/execution.h"
#include "lingauss/possible_values.h"

// What a column's values say of it by themselves. Every model asks here what is far out: a value that lies
// past a range of ordinary ones by some multiple of that range's width.

namespace lingauss {

struct ValueRange {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();

  [[nodiscard]] double width() const { return high - low; }
  [[nodiscard]] ValueRange widened(double margin) const {
    return {.low = low - margin, .high = high + margin};
  }
  /// Where all that is known of a column is the range of its trusted values. New values pass that a little,
  /// but not by its whole width.
  [[nodiscard]] ValueRange far_limits() const { return widened(width()); }
  /// False for a gap.
  [[nodiscard]] bool excludes(double value) const { return value < low || value > high; }
};

struct ValueCount {
  double value = std::numeric_limits<double>::infinity();
  Index count = 0;
};

/// In a normal column, past 3.3, 8.2 and 24 deviations.
enum class Farness : std::uint8_t { unusual, suspect, outlier };

struct ColumnProfile {
  /// Of observed cells.
  Index count = 0;
  bool is_whole = true;
  /// The lowest and highest four distinct values, in ascending order. They show a floor, a ceiling or a code.
  std::vector<ValueCount> ends;
  /// A uniform sample of the cells, in ascending order.
  std::vector<double> sorted;

  /// These four need a cell. The centre is the median, and the spread lies between the outer deciles.
  [[nodiscard]] ValueRange range() const { return {.low = ends.front().value, .high = ends.back().value}; }
  [[nodiscard]] double centre() const { return sorted[sorted.size() / 2]; }
  [[nodiscard]] ValueRange deciles() const;
  [[nodiscard]] double spread() const { return deciles().width(); }

  /// The values that the sample has more than once, the commonest first.
  [[nodiscard]] std::vector<ValueCount> repeated() const;
  /// For each `Farness`. They rest on the deciles, so a few slips do not move them. A column of too few
  /// cells has none.
  [[nodiscard]] std::array<ValueRange, 3> limits() const;
  /// The values at its low or high end, at most two, that are far out beside the range of all the others.
  [[nodiscard]] std::vector<ValueCount> isolated(bool at_high_end) const;
};

/// Gathers a column's profile. The result does not depend on the cells' order, or on how they are split.
class ColumnSketch {
 public:
  static constexpr int kEndValues = 4;

  /// The sample is the `most_kept` cells with the lowest keys.
  explicit ColumnSketch(Index most_kept = 0) : most_kept_(most_kept) {}

  /// NaN is a gap. `key` is a hash of the cell's row.
  void add(double value, std::uint64_t key = 0) {
    count_ += std::isnan(value) ? 0 : 1;
    if (is_whole_) is_whole_ = !(std::floor(value) < value);
    add_to_ends(value);
    if (most_kept_ > 0 && !std::isnan(value)) keep({.key = key, .value = value});
  }
  /// In place of `add`, where only the profile's `ends` will be read. It takes half the time.
  void add_to_ends(double value) {
    if (value <= lowest_.back().value) insert(lowest_, {.value = value, .count = 1});
    if (-value <= negated_highest_.back().value) insert(negated_highest_, {.value = -value, .count = 1});
  }
  void merge(const ColumnSketch& other);
  void exchange(Wire& wire) { wire(most_kept_, count_, is_whole_, lowest_, negated_highest_, kept_); }

  [[nodiscard]] ColumnProfile profile() const;

 private:
  using End = std::array<ValueCount, kEndValues>;
  struct KeyedCell {
    std::uint64_t key;
    double value;
  };

  static void insert(End& end, ValueCount cells);
  void keep(KeyedCell cell);

  Index most_kept_;
  Index count_ = 0;
  bool is_whole_ = true;
  End lowest_;
  End negated_highest_;
  /// Once it is full, a heap with the highest key on top.
  std::vector<KeyedCell> kept_;
};

/// The value at that `share` of the way from the least to the greatest, rounded down. There must be one.
double quantile_of(Vector values, double share);

/// Of rows in memory. A sample of 1,000 normal cells gives their spread to 3%.
std::vector<ColumnProfile> profile_columns(const Rows& rows, const Execution& execution,
                                           Index most_kept = 1000);

/// A profile without a sample gives all but the codes.
PossibleValues possible_values(std::span<const ColumnProfile> columns);

}  // namespace lingauss
