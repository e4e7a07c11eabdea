#pragma once

#include "imputer/filling/boosting.h"
#include "imputer/filling/related_gaps.h"
#include "imputer/members/prediction.h"

namespace lingauss {

struct Imputer::Prepared {
  explicit Prepared(Parameters given);

  /// Some of a call's rows.
  struct Tile {
    Index first;
    /// As they came.
    BoundedRows rows;
    /// The places of those with a gap in a model's column, and those rows in each coding, without their
    /// outliers.
    std::vector<Index> gappy;
    std::vector<BoundedRows> coded;
  };

  /// Calls `use` for each tile, on any thread. Each row will need room for about `weight` times its values.
  void for_each(const Cells& cells, Index weight, const Execution& execution,
                const std::function<void(const Tile&)>& use) const;

  /// Hands every member's components to `use`, with the member's weight taken in. Their rows count among
  /// `gappy`.
  void predict(const Tile& tile, const RelatedGaps& related, bool with_deviations,
               const std::function<void(const GapComponent&)>& use) const;

  /// The tile's rows, filled. `deviations` is empty unless they are wanted.
  void fill(const Tile& tile, const RelatedGaps& related, View<double> values, View<double> deviations) const;

  /// The rows with each gap at its column's default.
  [[nodiscard]] Matrix with_defaults(const BoundedRows& rows) const;

  /// Calls `use(place among gappy, row, first, end)` for each gap that the models have, with their columns
  /// for it.
  template <class Use>
  void for_each_gap(const Tile& tile, const Use& use) const {
    for (Index place = 0; place < std::ssize(tile.gappy); ++place) {
      for (Index first = 0, end = 0; first < std::ssize(parameters.sources); first = end) {
        end = end_of_source(parameters, first);
        if (std::isnan(tile.rows.values(tile.gappy[place], parameters.sources[first])))
          use(place, tile.gappy[place], first, end);
      }
    }
  }

  Parameters parameters;
  std::vector<std::vector<ColumnMap>> maps;
  std::vector<PreparedMember> members;
  std::vector<PreparedMember> replicates;
  std::optional<BoostingGuide> guide;
};

/// Throws `InvalidInput` unless the parts agree.
void require_consistent(const Imputer::Parameters& parameters);

}  // namespace lingauss
