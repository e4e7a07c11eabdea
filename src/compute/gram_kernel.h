#pragma once

#include "compute/products.h"

namespace lingauss {

/// Whether `add_gram_by_panels` beats BLAS on `a`.
bool suits_gram_panels(Operand<double> a);

/// `add_gram` on one thread. It packs `a` once where dsyrk packs it twice, and wastes less on the diagonal.
void add_gram_by_panels(Operand<double> a, double weight, double* sum, Index sum_stride);

}  // namespace lingauss
