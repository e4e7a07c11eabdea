#pragma once

#include <optional>

#include "imputer/members/coding.h"
#include "related/row_order.h"

namespace lingauss {

/// A call's rows as the models take them: intensities as logarithms, and each gap of a column that is
/// constant within groups at its group's value. Any other table is only viewed.
class ModelledRows {
 public:
  ModelledRows(const Imputer::Parameters& table, const Cells& given);

  [[nodiscard]] const Cells& cells() const { return cells_; }

  /// For a filled copy of `cells`: back to the table's units, and with one value for each group where its
  /// column is constant. `deviations` may be null.
  void restore(View<double> filled, Matrix* deviations = nullptr) const;

 private:
  const Imputer::Parameters* table_;
  Matrix room_;
  Cells given_;
  Matrix values_;
  Matrix below_;
  Matrix above_;
  Cells cells_;
  std::optional<RowOrder> groups_;
};

/// A value that is not positive becomes a gap, and a limit that is not becomes none.
void take_logarithms(Matrix& values, const std::vector<Index>& columns);

/// Where a group's observed cells agree, gives its gaps their value.
void copy_within_groups(Matrix& values, const RowOrder& groups, const std::vector<Index>& columns);

}  // namespace lingauss
