#pragma once

#include <map>
#include <optional>

#include "identity/scoring/set_sums.h"
#include "lingauss/scoring.h"

namespace lingauss {

/// What each of the `samples` of one recording session counts for. They share a part rho of their variation,
/// so their mean has the variance W (1 + (n - 1) rho) / n about their identity.
inline double session_weight(double samples, double correlation) {
  return samples > 1 ? 1 / (1 + (samples - 1) * correlation) : 1;
}

struct Sets::State {
  Verifier verifier;
  SetSums sets;
  /// Where pooling comes before the stages: the sum of each set's raw rows, then spare rows.
  Matrix raw_sums;
  /// Of each set. A set's count in `sets` is what they are worth, which is less where they share a session.
  std::vector<Index> samples;
  /// Whether sets were joined from sessions, so that a sample more would belong to none.
  bool is_joined = false;
  /// Of each set's nearest scores in a cohort. Empty unless the sets are normalised.
  Vector cohort_means;
  Vector cohort_deviations;
  /// The few sets that have far cells, once more without those, and for each its number among these.
  std::optional<Sets> trimmed;
  std::map<Index, Index> trimmed_numbers;
};

class RowScreen;

/// `Sets::add` without its checks, for a caller whose screen serves several calls.
void add_screened(Sets& sets, RowScreen& screen, Rows rows, std::span<const Index> numbers,
                  std::span<const Index> counts, Index first_row, const Execution& execution);

/// Makes `set`, which is one of `to` or the next, a copy of one of `source`. It must not lose far cells by
/// that. A `source_set` that does not exist yet is empty.
void assign_set(Sets& to, Index set, const Sets& source, Index source_set);

/// Whether sessions change this verifier's scores. If not, it warns that they are given in vain.
bool sessions_matter(const Verifier& verifier, Warnings* warnings);

/// For the serial work of a task. The first worker still tells the caller, of the whole work's `progress`.
Execution within_task(const Execution& execution, int worker, const Progress& progress);

/// Room for each probe's `k` best of the `enrolled`, or for all if they are fewer.
Matches room_for_matches(Index probes, Index k, Index enrolled);

/// Where a set lies without its far cells: among the trimmed ones, or where it is.
std::pair<const Sets*, Index> trimmed_place(const Sets& sets, Index set);

/// Copies of some sets, with their far cells or without.
SetSums gather_sets(const Sets& sets, std::span<const Index> numbers, bool is_trimmed);

/// All the sets without their far cells.
SetSums trimmed_sums(const Sets& sets);

}  // namespace lingauss
