#pragma once

#include <string>
#include <vector>

#include "base/checks.h"
#include "lingauss/message.h"
#include "lingauss/verifier.h"

// What the exports to Kaldi and to pyannote share.

namespace lingauss {

/// A model as both formats store it: u = transform (x - mean), with a square transform.
struct SquareModel {
  Vector mean;
  Matrix transform;
  Vector psi;
};

/// Directions that the model left out are filled in with psi = 0, so they add nothing to a score.
SquareModel square_model(const JointBayesian& model);

[[noreturn]] void refuse_export(std::string_view format, const Message& stage);

/// Refuses the stages that neither format has.
void refuse_nonlinear_stages(std::string_view format, const Verifier& verifier);

/// Adds the sentences on a calibration and a session correlation, which the format has no place for.
void note_calibration(const Verifier::Chain& chain, std::vector<std::string>& notes);

}  // namespace lingauss
