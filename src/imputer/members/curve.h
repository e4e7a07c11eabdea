#pragma once

#include "imputer/members/coding.h"
#include "table/column_moments.h"
#include "table/row_sample.h"

namespace lingauss {

/// Looks for a detection curve along the rows, and then along the columns. If the table has one and is not
/// logged yet, the sample and the moments become those of its logarithms.
ImputerCurve find_imputer_curve(RowSample& sample, ColumnMoments& moments, const ImputerOptions& options);

/// Gives the table the curve's columns, which then have neither a floor nor outliers, since those would be
/// taken for low gaps. The curve itself is left for after the tuning, whose cells are hidden by chance.
void open_curve_columns(const ImputerCurve& curve, Imputer::Parameters& table);

/// The curve in a coding that has no warp. It is no limit where the table has no curve.
DetectionLimit coded_curve(const Imputer::Parameters& table, const ColumnCoding& coding);

}  // namespace lingauss
