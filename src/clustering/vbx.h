#pragma once

#include <span>
#include <vector>

#include "lingauss/execution.h"

// VBx (Landini, Profant, Diez and Burget 2022): variational Bayes for a hidden Markov model whose states are
// speakers. In the model's coordinates a speaker is sqrt(psi) y with y ~ N(0, I), and a row adds N(0, I).

namespace lingauss {

/// One recording, in the model's leading directions.
struct Windows {
  /// T x d. A row with nothing observed is 0.
  Matrix u;
  /// T: 1, or 0 where nothing was observed.
  Vector counts;
  /// d
  Vector psi;
};

struct VbxSettings {
  /// Fa, which scales the rows' log-likelihoods.
  double acoustic_scale = 1;
  /// Fb, which scales the speakers' prior.
  double speaker_regularization = 1;
  double loop_probability = 0;

  /// What a row is worth to its speaker's posterior.
  [[nodiscard]] double row_weight() const { return acoustic_scale / speaker_regularization; }
};

struct VbxResult {
  /// Each row's likeliest speaker, numbered in order of first appearance.
  std::vector<Index> labels;
  /// After each step, but for a constant of the rows.
  std::vector<double> bounds;
};

/// `start`: for each row a speaker from 0, or -1 for none yet. Speakers only die out. A step that would leave
/// rows to fewer than `least_speakers` is not taken, and if that is the first, the labels are empty.
VbxResult vbx(const Windows& windows, std::span<const Index> start, const VbxSettings& settings,
              Index least_speakers, const Execution& execution);

}  // namespace lingauss
