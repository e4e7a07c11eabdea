#pragma once

#include "lingauss/matrix.h"

namespace lingauss {

/// Puts each column in ascending order. A sorting network takes as many columns at once as a vector has
/// lanes, and never branches on a value. There must be no NaN.
template <class T>
void sort_columns(MatrixOf<T>& values);

}  // namespace lingauss
