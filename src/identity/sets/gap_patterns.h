#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "base/parallel.h"
#include "lingauss/joint_bayesian.h"

// A missing cell is integrated out. In the model's coordinates that leaves a row with the precision I - Q'Q
// about its identity in place of I, where Q has a row for each gap. Q depends only on which cells are
// missing, so rows that share a pattern of gaps share the work, and are projected by matrix products as
// complete rows are.

namespace lingauss {

/// What one choice of missing columns does to a row.
class GapPattern {
 public:
  /// That of `row`, which holds the model's columns, some of them NaN.
  GapPattern(const JointBayesian& model, const double* row);

  /// Q, with at most as many rows as the model has directions.
  [[nodiscard]] const Matrix& missing() const { return missing_; }
  /// Whether no column that the model uses is observed.
  [[nodiscard]] bool is_empty() const { return is_empty_; }
  /// What the gaps add to the log-density of every row that has them.
  [[nodiscard]] double log_weight() const { return log_weight_; }

  /// Takes the rows' u, projected with their gaps at the mean, and removes what the gaps hide. Returns how
  /// far each row moved along each row of Q.
  Matrix remove_hidden(View<double> u) const;

 private:
  Matrix missing_;
  /// A row moves by `readout_` u. It is left empty where it equals Q.
  Matrix readout_;
  double log_weight_ = 0;
  bool is_empty_ = false;
};

/// The rows less the model's mean, with 0 in their gaps and in the columns that the model does not use.
Matrix centred_without_gaps(const JointBayesian& model, Matrix rows);

Matrix gather_rows(Rows rows, std::span<const Index> numbers);

/// Gathers the rows with gaps of some input, to project them pattern by pattern.
class RowsByPattern {
 public:
  /// Some rows that share a pattern.
  struct Batch {
    const GapPattern& pattern;
    /// The pattern's number, from 0, and whether this is the first of its batches.
    Index number;
    bool is_first;
    std::span<const Index> rows;
    /// Their u in all the model's directions, with nothing in those that the gaps hide.
    View<double> seen;
  };

  /// Notes the rows of `tile` that hold NaN, calling its first `first_row`, and says which they are. The
  /// result is empty if there are none. Threads may call this at the same time.
  std::vector<bool> add(const Matrix& tile, Index first_row);

  [[nodiscard]] Index patterns() const { return std::ssize(rows_); }

  /// `load` gives rows again by their numbers. It and `visit` are called from several threads.
  void project(const JointBayesian& model, const std::function<Matrix(std::span<const Index>)>& load,
               const std::function<void(const Batch&)>& visit, const Execution& execution);

 private:
  std::mutex mutex_;
  /// By a byte for each column, which is 1 in a gap.
  std::map<std::string, std::vector<Index>> rows_;
};

}  // namespace lingauss
