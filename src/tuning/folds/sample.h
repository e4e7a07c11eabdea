#pragma once

#include <algorithm>
#include <unordered_map>
#include <vector>

#include "base/wire.h"
#include "identity/fit/coverage.h"
#include "lingauss/dataset.h"
#include "lingauss/joint_bayesian.h"
#include "lingauss/stages.h"
#include "table/column_moments.h"
#include "table/profile.h"

// The rows that the verifier is tuned on: all of a small data set, and some identities of a large one.

namespace lingauss {

/// Counts each identity's rows.
class LabelCountPass : public Pass {
 public:
  static constexpr std::string_view kKind = "label counts";

  [[nodiscard]] std::string_view kind() const override { return kKind; }
  void add(const Block& block, const Execution& execution) override;
  void merge(const Pass& other) override;
  void exchange(Wire& wire) override;

  Index columns = 0;
  std::unordered_map<Index, Index> counts;
};

/// Takes a share of each identity's rows. A row's own values decide, so their order does not.
struct RowShares {
  /// Sorted.
  std::vector<Index> labels;
  std::vector<double> shares;
  /// The share of an identity that is not listed.
  double of_others = 1;
  bool takes_zero_rows = true;

  [[nodiscard]] bool takes(const Block& block, Index i) const;
  void exchange(Wire& wire) { wire(labels, shares, of_others, takes_zero_rows); }
};

/// Gathers the rows that `wanted` takes.
class SamplePass : public Pass {
 public:
  static constexpr std::string_view kKind = "sample";

  [[nodiscard]] std::string_view kind() const override { return kKind; }
  void add(const Block& block, const Execution& execution) override;
  void merge(const Pass& other) override;
  void exchange(Wire& wire) override { wire(columns, wanted, values, labels, row_numbers); }

  Index columns = 0;
  RowShares wanted;
  std::vector<double> values;
  std::vector<Index> labels;
  std::vector<Index> row_numbers;
};

/// Which of the data's rows a fit takes.
struct RowFilter {
  /// Cuts identities that hold most of the rows down to the size of the others.
  RowShares thinning;
  /// Outliers are judged after this. In raw concentrations, a long tail of good rows would lie far out.
  LogWarp logs;
  OutlierRule outliers;
  /// The numbers of the rows whose labels are disbelieved, ascending.
  std::vector<Index> suspects;

  [[nodiscard]] bool takes(const Block& block, Index i) const {
    return thinning.takes(block, i) && !std::ranges::binary_search(suspects, block.first_row + i);
  }
  [[nodiscard]] bool is_outlier(const Rows& rows, Index i) const;
  void exchange(Wire& wire) { wire(thinning, logs.floors, outliers, suspects); }
};

struct TuningSample {
  /// They have passed `filter`. Their order depends neither on the input's, nor on its labels or units, and
  /// keeps each identity's rows together.
  Matrix rows;
  std::vector<Index> labels;
  /// In the whole data set.
  std::vector<Index> row_numbers;
  /// Whether these are all the rows that pass it.
  bool is_whole = false;
  RowFilter filter;
  /// How many of the rows that were drawn are left out as such.
  Index outliers = 0;
  ColumnMoments columns;
  std::vector<ColumnProfile> profiles;
  /// Of its positive columns.
  LogWarp logs;
  ColumnCoverage coverage;
  std::vector<Message> warnings;
  RowRecord record;
};

struct RowRange {
  Index first;
  Index count;
};

/// Where each identity lies among a sample's rows.
std::vector<RowRange> identity_ranges(const std::vector<Index>& labels);

/// Refuses a block of a later pass that lacks labels, or the width that the first pass saw.
void require_same_shape(const Block& block, Index columns);

TuningSample draw_sample(const Dataset& data, std::uint64_t seed, bool trust_input,
                         const Execution& execution);

/// Takes the rows with these ascending numbers out of the sample, and has its filter refuse them.
void leave_out_suspects(TuningSample& sample, std::vector<Index> numbers, const Execution& execution);

/// The moments of the sample's columns after `logs`.
ColumnMoments moments_after(const TuningSample& sample, const LogWarp& logs, const Execution& execution);

}  // namespace lingauss
