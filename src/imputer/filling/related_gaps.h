#pragma once

#include "imputer/members/prediction.h"
#include "related/row_order.h"

namespace lingauss {

/// The rows in a coding, as related members take them. A censored cell stands at the mean that its limits
/// give its column. Its own fill is left to the other members, which know limits.
Matrix related_values(const Imputer::Parameters& table, const ColumnCoding& coding,
                      const BoundedRows& trusted);

/// What the related members say about every gap of a table, for which they need all its rows at once.
class RelatedGaps {
 public:
  /// It says nothing of rows without keys.
  RelatedGaps(const Imputer::Parameters& table, const std::vector<std::vector<ColumnMap>>& maps,
              const Cells& rows, const Execution& execution);

  /// The share of a gap's fill that is left to the other members. `column` is among the model's.
  [[nodiscard]] double share_left(Index row, Index column) const {
    return members_.empty() || std::isnan(members_[0].deviations(row, column)) ? 1 : shares_left_[column];
  }
  /// Hands over the components of a row's gaps, which name it as `place`.
  void predict(Index row, Index place, const std::function<void(const GapComponent&)>& use) const;

 private:
  const Imputer::Parameters* table_;
  const std::vector<std::vector<ColumnMap>>* maps_;
  /// In the members' codings. The deviations are NaN for other cells than plain gaps.
  std::vector<Imputation<double>> members_;
  Vector shares_left_;
};

Imputation<double> condition_member(const RelatedMember& member, const RowOrder& order, const Matrix& coded,
                                    const Execution& execution);

/// Draws the plain gaps of each of `copies` again, given all the rows of their groups.
void redraw_related_gaps(const Imputer::Parameters& table, const std::vector<std::vector<ColumnMap>>& maps,
                         const Cells& rows, std::uint64_t seed, Matrix& copies, const Execution& execution);

}  // namespace lingauss
