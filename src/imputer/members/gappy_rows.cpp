#include "imputer/members/gappy_rows.h"

#include <numeric>

#include "table/masked_tile.h"

namespace lingauss {

GappyRows::GappyRows(const BoundedRows& rows)
    : rows_(&rows),
      padded_(Matrix::Zero(rows.values.rows(), padded_width(rows.values.cols()))),
      gaps_(rows.values.array().isNaN().count() + padded_.rows() + 1),
      starts_(padded_.rows() + 1),
      order_(padded_.rows()) {
  padded_.leftCols(cols()) = rows.values;
  // A counting sort. At first, this has the rows with each number of gaps one place too late.
  std::vector<Index> places(cols() + 2);
  for (Index i = 0, end = 0; i < padded_.rows(); ++i) {
    gaps_[end++] = static_cast<int>(cols());
    for (int j = 0; j < cols(); ++j) {
      if (std::abs(padded_(i, j)) > MaskedTile::kFarthest) MaskedTile::refuse_far_value(i);
      gaps_[end] = j;
      end += std::isnan(padded_(i, j)) ? 1 : 0;
    }
    starts_[i + 1] = end;
    ++places[gaps(i).size() + 1];
  }
  complete_ = places[1];
  std::partial_sum(places.begin(), places.end(), places.begin());
  for (Index i = 0; i < padded_.rows(); ++i) order_[places[gaps(i).size()]++] = i;
}

}  // namespace lingauss
