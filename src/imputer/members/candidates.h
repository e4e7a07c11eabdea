#pragma once

#include <memory>
#include <mutex>

#include "imputer/members/gap_patterns.h"
#include "imputer/members/gaussian_mixture.h"
#include "lingauss/execution.h"

// The kinds of member that an imputer chooses among, and how one is fitted.

namespace lingauss {

struct MemberChoice {
  CodingChoice coding;
  /// 0 for the base model.
  Index clusters = 0;
  /// In rows.
  double shrinkage = HUGE_VAL;

  /// Whether two fits of it differ.
  [[nodiscard]] bool is_random() const { return clusters > 1; }
  /// Such fits settle slowly and differ most, so they get more steps and there are more of them.
  [[nodiscard]] bool has_many_clusters() const { return clusters > 32; }
  bool operator==(const MemberChoice&) const = default;
};

/// Rows in one coding, with their base model, which every other member is shrunk toward.
class CodedTable {
 public:
  CodedTable(const Imputer::Parameters& table, const BoundedRows& rows, CodingChoice choice, bool with_target,
             std::uint64_t seed, const Execution& execution);
  CodedTable(const CodedTable&) = delete;
  CodedTable& operator=(const CodedTable&) = delete;

  // These two are made when they are first asked for, on any thread.

  [[nodiscard]] const GappyRows& gappy() const;
  [[nodiscard]] const StartingRows& starting_rows() const;

  ColumnCoding coding;
  BoundedRows rows;
  /// About the multiply-adds, or their worth in time, for one step of one cluster.
  double step_work;
  ImputerMember low_rank;
  /// Empty for a table too wide for full covariances.
  ShrinkageTarget target;
  std::vector<UnseenPairs> unseen;

 private:
  mutable std::once_flag once_[2];
  mutable std::unique_ptr<GappyRows> gappy_;
  mutable std::unique_ptr<StartingRows> starting_rows_;
};

/// `lists` gets what its replicates start from.
ImputerMember fit_member(const CodedTable& table, const MemberChoice& choice, std::uint64_t seed,
                         const Execution& execution, ClusterLists* lists = nullptr);

/// The member, fitted again with a random weight for each row (Rubin's Bayesian bootstrap), with the bands of
/// the columns that have levels.
ImputerMember fit_replicate(const Imputer::Parameters& columns, const CodedTable& table, ImputerMember member,
                            ClusterLists lists, std::uint64_t seed, const Execution& execution);

/// Runs tasks that each take long. A task gets an execution of one thread, which cancels with the whole.
void run_long_tasks(const Execution& execution, std::string_view stage, Index tasks,
                    const std::function<void(Index task, const Execution& own)>& run);

}  // namespace lingauss
