#pragma once

#include <array>

#include "io/text/csv.h"

namespace lingauss {

inline constexpr std::array<std::string_view, 3> kClusterHeadings{"key", "cluster", "strength"};

/// Takes the strengths, and a table's header, off the lines that `write_clusters` writes, so that they read
/// as `key label`. The first line tells whether a list is one of those.
class ClusterListFilter {
 public:
  /// False for a line that holds no entry. The fields last until the next call.
  bool reduce(Fields& fields);

 private:
  bool is_first_ = true;
  bool has_strengths_ = false;
  std::optional<CellSplitter> table_;
  Fields cells_;
};

}  // namespace lingauss
