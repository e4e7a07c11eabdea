#pragma once

#include "imputer/members/coding.h"

// Which columns' gaps go together, and which columns were never seen together.

namespace lingauss {

/// A column that tends to be missing when another is.
struct GapCompanion {
  Index column;
  /// The share of the other's gaps at which it is missing too, beyond what chance gives.
  double excess;
};

/// For each column, with the greatest excess first. A censored cell is no gap here.
std::vector<std::vector<GapCompanion>> gap_companions(const BoundedRows& rows);

/// No row has both one of `columns` and one of `others`, though chance would have given several such rows.
struct UnseenPairs {
  std::vector<Index> columns;
  std::vector<Index> others;
};

std::vector<UnseenPairs> unseen_pairs(const BoundedRows& coded);

/// The share of the rows' gaps that lie in the columns of such pairs.
double share_of_gaps(const std::vector<UnseenPairs>& unseen, const BoundedRows& coded);

/// Changes those pairs' covariances so that they are independent given the other columns. That is the
/// completion of greatest entropy (Dempster 1972).
void claim_no_relation(const std::vector<UnseenPairs>& unseen, View<double> covariance);

}  // namespace lingauss
