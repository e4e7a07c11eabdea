#pragma once

#include "table/column_moments.h"

namespace lingauss {

struct CovarianceInput {
  /// Those of complete rows with mean 0 and this covariance. Their range is not known.
  ColumnMoments moments;
  /// Rows drawn from that distribution.
  Matrix sample;
};

/// Reads a table that is the covariance or correlation matrix of so many rows. One triangle may be empty.
CovarianceInput read_covariance(const Dataset& data, Index observations, Index most_columns,
                                const Execution& execution);

}  // namespace lingauss
