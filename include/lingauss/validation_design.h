#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "lingauss/scoring.h"
#include "lingauss/validation.h"

// How a method does on new sources, from one labelled table. The sources are dealt into folds. For each fold,
// the caller fits a verifier to its `training_rows`, tuning and calibration included, and that verifier
// compares known with questioned sets of the fold's own sources.

namespace lingauss {

struct ValidationOptions {
  /// The rows in a known and in a questioned set. A side without a size takes about half of a source's rows.
  std::optional<Index> enroll_size = std::nullopt;
  std::optional<Index> test_size = std::nullopt;
  Index folds = 5;
  std::uint64_t seed = 0;
};

struct ValidationTrials {
  Vector scores;
  /// The labels of the known and the questioned set. They are equal in a target.
  TrialSides sources;
};

class ValidationDesign {
 public:
  struct Counts {
    Index sources = 0;
    /// Those in the trials. The others have too few rows or are copies, and only train.
    Index tested = 0;
    /// Sources that have the very rows of another. Each is held out with that one.
    Index copies = 0;
    /// Of the tested, those whose two sides are of different sessions.
    Index across_sessions = 0;
    Index known_sets = 0;
    Index questioned_sets = 0;
    /// The rows of all those sets together.
    Index known_rows = 0;
    Index questioned_rows = 0;
  };

  /// `labels` numbers each row's source from 0. `sessions` is empty, or has any integer for each row.
  ValidationDesign(Rows rows, std::span<const Index> labels, std::span<const Index> sessions,
                   const ValidationOptions& options = {});

  [[nodiscard]] Index folds() const { return std::ssize(folds_); }
  /// Ascending.
  [[nodiscard]] std::vector<Index> training_rows(Index fold) const;
  [[nodiscard]] const Counts& counts() const { return counts_; }

  /// `verifiers` has one for each fold, and `rows` are those of the constructor.
  [[nodiscard]] ValidationTrials score(std::span<const Verifier> verifiers, Rows rows,
                                       const Execution& execution = {}, Warnings* warnings = nullptr) const;

 private:
  /// One side of a fold.
  struct FoldSets {
    /// For each row of the data, the number of its set, or -1.
    std::vector<Index> of_rows;
    /// Where the sets of each of the fold's sources start, and last their number.
    std::vector<Index> starts = {0};

    /// Returns the rows that it took.
    Index add_source(std::span<const Index> rows, std::optional<Index> size);
  };

  struct Fold {
    std::vector<Index> sources = {};
    FoldSets known;
    FoldSets questioned;
  };

  void warn(Warnings& warnings) const;

  std::vector<Fold> folds_;
  /// For each row, the fold that holds it out, or -1.
  std::vector<Index> fold_of_row_;
  std::vector<Index> sessions_;
  Counts counts_;
  Index repeated_rows_ = 0;
  /// The first row of the first copy, and that of its original.
  std::pair<Index, Index> first_copy_;
};

}  // namespace lingauss
