#pragma once

#include <vector>

#include "lingauss/related_rows.h"
#include "table/row_sample.h"

namespace lingauss {

/// The keys that may relate a table's rows.
struct KeyCandidates {
  std::vector<Index> groups = {};
  std::vector<Index> times = {};

  [[nodiscard]] bool empty() const { return groups.empty() && times.empty(); }
  void exchange(Wire& wire) { wire(groups, times); }
};

/// Some rows with their keys, in the order of their groups and times.
struct SampledRowsAndKeys {
  RowSample rows;
  Matrix keys;
};

/// A bounded sample that keeps related rows together, which a uniform one would tear apart. For each key of
/// groups it has those with the lowest hashes, and of each its earliest rows. A row that is once left out
/// would stay out among more rows, so parts merge, and their order does not matter.
class KeyedSample {
 public:
  KeyedSample() = default;
  KeyedSample(KeyCandidates candidates, std::uint64_t seed)
      : candidates_(std::move(candidates)), seed_(seed) {}

  void add(const Block& block);
  void merge(const KeyedSample& other);
  void exchange(Wire& wire);

  /// After the last row.
  void finish();
  /// At most about so many rows: whole groups, or evenly spaced stretches of long ones.
  [[nodiscard]] SampledRowsAndKeys rows_for(const KeyChoice& choice, Index most) const;

  /// The ways to tell the time: each candidate, and a date plus a time of day.
  [[nodiscard]] std::vector<std::vector<Index>> times() const;
  [[nodiscard]] const std::vector<Index>& groups() const { return candidates_.groups; }
  [[nodiscard]] Index columns() const { return kept_.empty() ? 1 : kept_[0].cells.values.size(); }

 private:
  struct Row {
    SampledRow cells;
    Vector keys;

    void exchange(Wire& wire) { wire(cells, keys); }
  };

  /// The places of the rows that have these keys, a list for each group, in the order of the groups' hashes.
  [[nodiscard]] std::vector<std::vector<Index>> by_group(const KeyChoice& choice, bool needs_time) const;
  [[nodiscard]] Index budget() const;
  void thin_out();

  KeyCandidates candidates_;
  std::uint64_t seed_ = 0;
  std::vector<Row> kept_;
  Index seen_ = 0;
  Index kept_after_thinning_ = 0;
};

}  // namespace lingauss
