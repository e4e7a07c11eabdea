#pragma once

#include "io/model/tensor_file.h"
#include "lingauss/scoring.h"

// The enrolled sets of a gallery, as tensors of its file.

namespace lingauss {

/// `sets` must outlive `file`.
void put_sets(TensorFile& file, const Sets& sets);
Sets get_sets(const TensorFile& file, const Verifier& verifier);

}  // namespace lingauss
