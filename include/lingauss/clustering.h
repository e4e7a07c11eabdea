#pragma once

#include <optional>
#include <span>
#include <vector>

#include "lingauss/verifier.h"
#include "lingauss/warnings.h"

// Who is who among unlabelled rows. Labels count from 0, in order of first appearance.

namespace lingauss {

struct ClusteringOptions {
  /// The number of identities, where it is known.
  std::optional<Index> clusters = std::nullopt;
  /// Otherwise, the least posterior log odds at which two sets merge. Higher gives more clusters.
  std::optional<double> threshold = std::nullopt;
  bool find_strengths = false;
};

struct Clustering {
  std::vector<Index> labels;
  /// If asked for: the probability that a row belongs where it is, given where all the others are. It is 0
  /// for a row with nothing observed.
  Vector strengths;
};

/// Groups rows into identities. The groups do not depend on the rows' order, and the matrix of all scores is
/// never held. A row with nothing observed stays alone, or with a known count joins the largest cluster.
Clustering cluster(const Verifier& verifier, Rows rows, const ClusteringOptions& options = {},
                   const Execution& execution = {}, Warnings* warnings = nullptr);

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

/// The speaker of each of one recording's rows, which are in time order, by VBx (Landini, Profant, Diez and
/// Burget 2022). `initial` is a label for each row to start from, or empty for the library's own start.
std::vector<Index> diarize(const Verifier& verifier, Rows rows, const DiarizationOptions& options = {},
                           std::span<const Index> initial = {}, const Execution& execution = {},
                           Warnings* warnings = nullptr);

}  // namespace lingauss
