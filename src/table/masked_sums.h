#pragma once

#include "linalg/packed.h"
#include "table/masked_tile.h"

// Sums of packed matrices over a tile's observed cells: along each row, and down each column. Where most
// cells are observed, a sum is the whole less the gaps' terms.

namespace lingauss {

/// For any set of the d columns, the packed system I + sum (v_j v_j' + E_j), with v_j of size q.
class MaskedGram {
 public:
  /// `vectors` is d x q. `extras` holds the packed systems E_j without their padding: none, one for all
  /// columns, or one each. `gappy_rows` is about how many rows with gaps are to come.
  MaskedGram(Matrix vectors, const Matrix& extras, Index gappy_rows);

  [[nodiscard]] const Matrix& vectors() const { return vectors_; }
  /// The sum over all columns.
  [[nodiscard]] auto complete() const { return extremes_.row(1); }

  /// Writes the sum over the observed columns of each row of the tile. `lists` is room to work in.
  void sum_observed(const MaskedTile& tile, ColumnLists& lists, Matrix& systems) const;

 private:
  using RowSet = MaskedTile::RowSet;

  void sum_listed(const ColumnLists& lists, RowSet by_observed, Index first_row, Index count,
                  Matrix& systems) const;

  Matrix vectors_;
  /// Each column's term, and last a term of zeros, as the first `summed_width_` values of a system. They are
  /// cut into panels, which lie one below the other. Left empty where forming them anew is quicker.
  Matrix terms_;
  /// The vectors padded to whole cache lines, in place of the terms.
  Matrix padded_;
  Index summed_width_ = 0;
  /// The sums over no column and over all.
  Matrix extremes_;
};

/// Adds the packed systems of all the tile's rows to `total`, and those of the rows that have column j to row
/// j of `by_column`. `included` is empty, or has for each column some rows that count although they lack it.
void add_by_observed_column(const MaskedTile& tile, const Matrix& systems, Vector& total, Matrix& by_column,
                            std::span<const MaskedTile::RowSet> included = {});

}  // namespace lingauss
