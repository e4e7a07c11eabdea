#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "lingauss/verifier.h"
#include "lingauss/warnings.h"

// Scores are natural-log likelihood ratios, and higher means "the same source". A side with nothing
// observed scores exactly 0, and so does a row of zeros unless those are ordinary. A side with a value far
// outside anything in training gets the lower of its scores with and without that value. A function that
// takes rows adds what is amiss with them to `warnings`, if given.

namespace lingauss {

/// One side of some trials: sets of samples, each reduced to the statistics that a score needs.
class Sets {
 public:
  /// No sets yet. They will be kept and scored in `precision`, or in float64 if the model's identities lie
  /// so far apart that float32 would spoil the scores.
  Sets(Verifier verifier, Precision precision);
  /// In the rows' own precision. See `add` for `sets`.
  Sets(Verifier verifier, Rows rows, std::span<const Index> sets = {}, const Execution& execution = {});
  Sets(Sets&&) noexcept;
  Sets& operator=(Sets&&) noexcept;
  ~Sets();

  /// Adds raw rows. If it throws, nothing was added. All the samples of a set are taken to be of one session.
  /// `sets`: for each row, the number of its set, or -1 to pass over it. Empty makes each row a new set.
  /// `counts`: for each row, how many samples it is the average of. Empty means 1.
  void add(Rows rows, std::span<const Index> sets = {}, std::span<const Index> counts = {},
           const Execution& execution = {}, Warnings* warnings = nullptr);
  /// Takes each of these sets for one recording session, and joins them: `sets` gives each the number of the
  /// set that it is a part of. Sessions are independent, where the samples of one share the verifier's
  /// `session_correlation`. The result can be scored, but not added to.
  [[nodiscard]] Sets join_sessions(std::span<const Index> sets, const Execution& execution = {}) const;
  /// The last set takes the number of the one removed.
  void remove(Index set);

  /// Prepares adaptive symmetric normalisation: finds the mean and deviation of each set's `nearest` highest
  /// scores against the cohort. Between two sides prepared so, a score is the average of its two z-scores,
  /// and no longer a likelihood ratio. `add` and `remove` undo this.
  void normalize_against(const Sets& cohort, Index nearest = 300, const Execution& execution = {});

  [[nodiscard]] Index size() const;
  /// The samples in a set, leaving out those with nothing observed.
  [[nodiscard]] Index samples(Index set) const;
  [[nodiscard]] Precision precision() const;
  [[nodiscard]] const Verifier& verifier() const;

  /// The library's own.
  struct State;
  [[nodiscard]] const State& state() const { return *state_; }
  State& state() { return *state_; }

 private:
  std::unique_ptr<State> state_;
};

/// Gathers sets whose rows may come from several recording sessions, a block of rows at a time.
class SetBuilder {
 public:
  SetBuilder(Verifier verifier, Precision precision) : parts_(std::move(verifier), precision) {}

  /// As `Sets::add`, but it is of no more use once it has thrown. `sessions` has each row's, as any integers
  /// that count within a set. Empty, in every call, takes each set for one session.
  void add(Rows rows, std::span<const Index> sets, std::span<const Index> sessions,
           std::span<const Index> counts = {}, const Execution& execution = {}, Warnings* warnings = nullptr);
  [[nodiscard]] Sets finish(const Execution& execution = {}) &&;

 private:
  /// One for each session of each set, with their numbers by set and session, and the set of each.
  Sets parts_;
  std::map<std::pair<Index, Index>, Index> numbers_;
  std::vector<Index> owners_;
};

struct Trial {
  Index enroll;
  Index test;
};

/// Row i of `first` against row i of `second`, in float32 if both are.
Vector score_pairs(const Verifier& verifier, Rows first, Rows second, const Execution& execution = {},
                   Warnings* warnings = nullptr);

// Both sides of each function below have one verifier and one precision.

Vector score_trials(const Sets& enroll, const Sets& test, std::span<const Trial> trials,
                    const Execution& execution = {});

/// Refuses a full matrix of scores that cannot fit in memory, for a caller that allocates its own.
void require_score_matrix(Index rows, Index columns, Index bytes_each);

/// enroll.size() x test.size()
Matrix score_matrix(const Sets& enroll, const Sets& test, const Execution& execution = {});
/// Some rows of that matrix, from `first_row` on, into the caller's memory.
void score_rows(const Sets& enroll, const Sets& test, Index first_row, View<float> out,
                const Execution& execution = {});
void score_rows(const Sets& enroll, const Sets& test, Index first_row, View<double> out,
                const Execution& execution = {});

/// A row for each probe, best first. The index -1 means nobody. A set with nothing observed matches nobody:
/// such a probe has scores of 0, and places that the other enrolled sets cannot fill have minus infinity.
struct Matches {
  Matrix scores;
  MatrixOf<Index> indices;
};

/// The `k` best sets of the gallery, or all if it has fewer. The full matrix is never held.
Matches search(const Sets& gallery, const Sets& probes, Index k, const Execution& execution = {});

enum class Side : std::uint8_t { enroll, test };

struct EmbeddingOptions {
  /// The size of the sets on the other side.
  Index other_count = 1;
  /// Half the width, for sides whose sets are each of one size. Otherwise the enrolment's may be of any
  /// sizes, and the test side needs no `other_count`. Both sides must agree on this.
  bool compact = false;
};

/// Vectors whose inner product with those of the other side is the score before its soft tails. The sets must
/// have no gaps and no far values. The result has the sets' precision.
std::variant<MatrixOf<float>, Matrix> embed(const Sets& sets, Side side,
                                            const EmbeddingOptions& options = {});

}  // namespace lingauss
