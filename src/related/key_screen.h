#pragma once

#include "related/keyed_sample.h"
#include "related/row_order.h"

namespace lingauss {

/// The keys by which a cell's neighbours say the most about it, or none if no column follows its neighbours
/// beyond chance. It costs a few sweeps of the sample, and fits nothing.
KeyChoice screen_keys(const KeyedSample& sample, const std::vector<Index>& categorical_columns);

/// Whether a column has one value for each group, and another for every other.
bool names_groups(const Vector& column, const RowOrder& groups);

/// The columns whose cells agree within every group, in enough groups to rule out chance.
std::vector<Index> constant_within_groups(const Matrix& values, const RowOrder& groups);

}  // namespace lingauss
