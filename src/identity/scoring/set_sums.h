#pragma once

#include <functional>
#include <map>
#include <variant>
#include <vector>

#include "identity/sets/set_statistics.h"
#include "lingauss/joint_bayesian.h"

namespace lingauss {

using AnyMatrix = std::variant<MatrixOf<float>, Matrix>;

/// psi in the directions in which identities differ. Sets are kept and scored in those alone.
inline Vector scoring_variances(const JointBayesian& model) {
  return model.parameters().between_variances.head(model.rank());
}

/// L at a set's sum, and at 0.
struct SetEvidence {
  double value = 0;
  double at_zero = 0;
};

/// The `SetStatistics` of many sets, stored for scoring: the sums side by side in float32 or float64, each
/// distinct `Information` once, and each set's evidence.
class SetSums {
 public:
  /// No sets.
  SetSums(Index width, Precision precision);
  /// A set for each row of `sums`. Their evidence is 0 until `compute_evidence`.
  SetSums(AnyMatrix sums, const std::function<Information(Index set)>& information_of);
  SetSums(SetSums&&) = default;
  SetSums& operator=(SetSums&&) = default;

  /// Counts each sample of a set as `weight_of(count)` samples. It comes before `compute_evidence`.
  void reweigh(const std::function<double(double count)>& weight_of);
  void compute_evidence(const JointBayesian& model, const Execution& execution);

  [[nodiscard]] Index size() const { return std::ssize(entries_); }
  [[nodiscard]] Precision precision() const {
    return std::holds_alternative<Matrix>(sums_) ? Precision::float64 : Precision::float32;
  }

  /// A row for each set, then spare rows to grow into.
  [[nodiscard]] const AnyMatrix& sums() const { return sums_; }
  template <class T>
  [[nodiscard]] const T* sum(Index set) const {
    const auto& sums = std::get<MatrixOf<T>>(sums_);
    return sums.data() + set * sums.cols();
  }
  /// Sets with equal information give the same object.
  [[nodiscard]] const Information& information(Index set) const { return entries_[set].shared->first; }
  [[nodiscard]] bool is_empty(Index set) const { return information(set).count == 0; }
  [[nodiscard]] double evidence(Index set) const { return entries_[set].evidence.value; }
  [[nodiscard]] double at_zero(Index set) const { return entries_[set].evidence.at_zero; }
  /// Lowers each of the set's ratios by `term`.
  void add_to_evidence(Index set, double term) { entries_[set].evidence.value += term; }
  /// total += the set's statistics
  void add_to(SetStatistics& total, Index set) const;

  /// The number of sets with this set's information, itself included.
  [[nodiscard]] Index sharers(Index set) const { return entries_[set].shared->second; }
  [[nodiscard]] Index distinct_informations() const { return std::ssize(table_); }

  [[nodiscard]] bool has_gaps() const {
    return std::ranges::any_of(table_, [](const auto& entry) { return !entry.first.missing.empty(); });
  }

  /// Whether any set is worth more than one sample.
  [[nodiscard]] bool has_pooled_sets() const { return !table_.empty() && table_.rbegin()->first.count > 1; }

  /// Nothing changes if it throws.
  void append(SetSums more, const Execution& execution);
  /// Adds empty sets until there are `size`. Nothing changes if they do not fit in memory.
  void grow(Index size);
  /// Makes `set` a copy of one of `source`.
  void assign(Index set, const SetSums& source, Index source_set);
  /// The last set takes the number of the one removed.
  void remove(Index set);

 private:
  /// The number of sets that have each information.
  using Table = std::map<Information, Index>;

  struct Entry {
    Table::iterator shared;
    SetEvidence evidence;
  };

  /// Counts one more set with this information.
  Table::iterator share(const Information& information);
  void release(Table::iterator shared);

  AnyMatrix sums_;
  Table table_;
  std::vector<Entry> entries_;
};

}  // namespace lingauss
