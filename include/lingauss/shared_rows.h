#pragma once

#include <span>
#include <vector>

#include "lingauss/message.h"
#include "lingauss/scoring.h"

namespace lingauss {

/// How one side of the trials forms its sets.
struct RowGroups {
  /// For each row, the number of its set, or -1 for none.
  std::vector<Index> sets;
  /// For each row, as `SetBuilder` takes them. It may be empty.
  std::vector<Index> sessions = {};
};

/// Where both sides of the trials are made of the same rows, a row on both sides of one trial would match
/// itself. This leaves such a row to one side: the enrolment, unless the test set has no others.
class SharedRows {
 public:
  struct Halves {
    Sets first;
    Sets second;
    /// The enrolled sets that they are of: those with two rows or more.
    std::vector<Index> sets;
  };

  /// `rows` must outlive this. The sets that it makes are in `precision`.
  SharedRows(Verifier verifier, Precision precision, Rows rows, RowGroups enroll, RowGroups test);

  /// As `Sets::normalize_against`, for the sets that `rescore` makes. `cohort` must outlive it.
  void normalize_against(const Sets& cohort, Index nearest);

  [[nodiscard]] bool empty() const { return pairs_.empty(); }
  /// The pairs of sets that share rows, for the enrolled sets from `first` to before `last`.
  [[nodiscard]] std::span<const Trial> pairs(Index first, Index last) const;

  /// Scores those of the trials anew that share rows. A set against itself gets NaN.
  void rescore(std::span<const Trial> trials, std::span<double> scores, const Execution& execution = {});

  /// Two sides that share no row. A set is halved by session if it has several, or else in the rows' order.
  /// Both sides must form the same sets.
  [[nodiscard]] Halves halves(const Execution& execution = {}) const;

  /// Of what `rescore` has done so far.
  [[nodiscard]] std::vector<Message> warnings() const;

 private:
  struct Side {
    RowGroups groups;
    std::vector<std::vector<Index>> rows_of_set;

    explicit Side(RowGroups given);
  };

  [[nodiscard]] bool is_one_set(Trial trial) const;

  Verifier verifier_;
  Precision precision_;
  Rows rows_;
  Side enroll_;
  Side test_;
  /// Ascending.
  std::vector<Trial> pairs_;
  const Sets* cohort_ = nullptr;
  Index nearest_ = 0;
  Index reduced_ = 0;
  Index left_out_ = 0;
};

}  // namespace lingauss
