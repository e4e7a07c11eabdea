#pragma once

#include "io/model/tensor_file.h"
#include "lingauss/gallery.h"

// The enrolled sets of a gallery, as tensors of its file.

namespace lingauss {

/// `gallery` must outlive `file`.
void put_gallery(TensorFile& file, const Gallery& gallery);
Gallery get_gallery(const TensorFile& file, const Verifier& verifier);

}  // namespace lingauss
