#pragma once

#include <optional>

#include "lingauss/matrix.h"

namespace lingauss {

struct DiarizationOptions {
  /// The number of speakers, where it is known. It must lie within the two bounds.
  std::optional<Index> speakers = std::nullopt;
  Index min_speakers = 1;
  std::optional<Index> max_speakers = std::nullopt;
  /// VBx's Fa, Fb and loopP. Each one left empty is set from the recording's length and its windows' overlap.
  std::optional<double> acoustic_scale = std::nullopt;
  std::optional<double> speaker_regularization = std::nullopt;
  std::optional<double> loop_probability = std::nullopt;
  /// How many of the model's leading directions VBx uses.
  Index directions = 128;
};

}  // namespace lingauss
