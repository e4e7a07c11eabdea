#pragma once

#include "identity/diagonal_form.h"

namespace lingauss {
inline DiagonalForm frame_of(const JointBayesian& model) { return diagonal_form_of(model); }
}  // namespace lingauss
