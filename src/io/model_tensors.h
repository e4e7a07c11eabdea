#pragma once

#include "io/tensor_file.h"
#include "lingauss/model_file.h"

// The names under which a model's parts are stored. They are the file format: none may change.

namespace lingauss {

/// The file refers to the model's own memory.
void put_model(TensorFile& file, const SavedModel& saved);
SavedModel get_model(const TensorFile& file);

}  // namespace lingauss
