#pragma once

#include <string>
#include <vector>

#include "lingauss/verifier.h"

namespace lingauss {

/// The arrays of pyannote's `xvec_transform.npz` and `plda.npz`, under their names there.
struct PyannoteArrays {
  Vector mean1;
  Matrix lda;
  Vector mean2;
  Vector mu;
  Matrix tr;
  Vector psi;
};

/// VBx scales to `unit_length` both times, where pyannote scales to the root of the dimension.
Verifier import_pyannote(const PyannoteArrays& arrays, bool unit_length = false);

struct PyannoteExport {
  PyannoteArrays arrays;
  /// What the user must know to get the same scores, a sentence each.
  std::vector<std::string> notes;
};

/// Refuses a chain that the arrays cannot express.
PyannoteExport export_pyannote(const Verifier& verifier);

}  // namespace lingauss
