#pragma once

#include "lingauss/score_files.h"

// What `key value` lists say of scored trials, which must have been read with `ScoreFile::keeps_keys`.

namespace lingauss {

/// The number of the source on each side of each trial. A key that the list lacks may itself be the name of a
/// source, as an enrolled speaker is.
TrialSides read_sources(const LabelledScores& trials, const ListFile& list);

// In the next two, a side none of whose keys are listed takes the other side's value.

struct TrialConditions {
  /// In alphabetical order: the value of both sides, or "A vs B" where they differ.
  std::vector<std::string> names;
  Eigen::VectorX<std::int32_t> numbers;
};

TrialConditions read_conditions(const LabelledScores& trials, const ListFile& list);

/// The lesser and the greater of the two sides' numbers, so that the order of the sides does not matter.
Matrix read_quality(const LabelledScores& trials, const ListFile& list);

/// The output of a search, in the form that `Identification` takes.
struct LabelledMatches {
  Matrix scores;
  MatrixOf<bool> is_match;
  Eigen::Array<bool, Eigen::Dynamic, 1> enrolled;
};

/// `sources` has each probe's source. A match is a key of that list or of `gallery`, or the name of a source.
/// The enrolled sources are those of `gallery`, or without it those that are a match of any probe.
LabelledMatches read_matches(const ScoreFile& matches, const ListFile& sources,
                             const std::optional<ListFile>& gallery = std::nullopt,
                             const Execution& execution = {});

}  // namespace lingauss
