#pragma once

#include <string>

#include "imputer/members/coding.h"
#include "table/column_moments.h"
#include "table/row_sample.h"

// What an imputer knows of each column by itself: its outliers, its categories and the least that it may
// hold.

namespace lingauss {

/// The parameters that need no model. `profiles` are of the sample, and `moments` of all rows.
Imputer::Parameters describe_table(const std::vector<ColumnProfile>& profiles, const ColumnMoments& moments,
                                   const ImputerOptions& options);

/// Frees the censored columns from bounds that only their limits gave them. `rows` are the sample's.
void allow_for_limits(const BoundedRows& rows, Imputer::Parameters& table);

/// Calls `found(column)` for each outlier of a row.
void find_outliers(const Matrix& limits, const double* row, const std::function<void(Index)>& found);

std::vector<Message> column_warnings(const Dataset& data, const Imputer::Parameters& table,
                                     const RowSample& sample, const std::vector<ColumnProfile>& profiles,
                                     const ColumnMoments& moments);

}  // namespace lingauss
