#pragma once

#include <optional>
#include <span>
#include <vector>

#include "lingauss/diarization_options.h"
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

/// The speaker of each of one recording's rows, which are in time order, by VBx (Landini, Profant, Diez and
/// Burget 2022). `initial` is a label for each row to start from, or empty for the library's own start.
std::vector<Index> diarize(const Verifier& verifier, Rows rows, const DiarizationOptions& options = {},
                           std::span<const Index> initial = {}, const Execution& execution = {},
                           Warnings* warnings = nullptr);

}  // namespace lingauss
