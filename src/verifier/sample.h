#pragma once

#include <limits>
#include <unordered_map>
#include <vector>

#include "compute/wire.h"
#include "lingauss/dataset.h"

// The rows that the verifier is tuned on: all of a small data set, and some identities of a large one.

namespace lingauss {

/// Counts each identity's rows.
class CensusPass : public Pass {
 public:
  static constexpr std::string_view kKind = "census";

  [[nodiscard]] std::string_view kind() const override { return kKind; }
  void add(const Block& block, const Execution& execution) override;
  void merge(const Pass& other) override;
  void exchange(Wire& wire) override;

  Index columns = 0;
  std::unordered_map<Index, Index> counts;
};

/// Gathers a share of the rows of some identities. A row's own values decide, so their order does not.
class SamplePass : public Pass {
 public:
  static constexpr std::string_view kKind = "sample";

  [[nodiscard]] std::string_view kind() const override { return kKind; }
  void add(const Block& block, const Execution& execution) override;
  void merge(const Pass& other) override;
  void exchange(Wire& wire) override { wire(wanted, shares, values, labels); }

  /// Sorted.
  std::vector<Index> wanted;
  std::vector<double> shares;
  std::vector<double> values;
  std::vector<Index> labels;
};

/// Tells the rows that lie so far from the rest that they would decide the covariances alone.
struct WildScreen {
  Vector centre;
  Vector scale;
  double limit = std::numeric_limits<double>::infinity();

  /// The mean square of a row's observed, scaled cells. NaN where nothing is observed.
  [[nodiscard]] double distance(const Rows& rows, Index i) const;
  [[nodiscard]] bool is_wild(const Rows& rows, Index i) const { return distance(rows, i) > limit; }
  void exchange(Wire& wire) { wire(centre, scale, limit); }
};

struct TuningSample {
  /// In an order that depends neither on the input's order, nor on its labels, nor on its units.
  Matrix rows;
  std::vector<Index> labels;
  /// Whether these are all the rows.
  bool is_whole = false;
  WildScreen screen;
};

TuningSample draw_sample(const Dataset& data, std::uint64_t seed, const Execution& execution);

}  // namespace lingauss
