#pragma once

#include <numeric>
#include <unordered_map>
#include <vector>

#include "identity/fit/scatter.h"
#include "lingauss/dataset.h"

namespace lingauss {

/// For each column, up to three identities within which it varies. Three are enough to keep the column,
/// and a shorter list is complete, so lists merge exactly.
class VaryingColumns {
 public:
  static constexpr Index kEnough = 3;

  VaryingColumns() = default;
  explicit VaryingColumns(Index columns);

  /// `difference` is between two samples, or means, of the identity `label`.
  void note(Index label, const double* difference);
  void merge(const VaryingColumns& other);
  void exchange(Wire& wire) { wire(labels_, undecided_); }

  [[nodiscard]] Index identities(Index column) const { return std::ssize(labels_[column]); }

 private:
  /// Returns whether the column now has enough.
  bool insert(Index column, Index label);

  std::vector<std::vector<Index>> labels_;
  std::vector<Index> undecided_;
};

/// All that Joint Bayesian needs of labelled rows: each identity's count and mean, and the scatter about
/// those means. Rows with gaps have no such summary, so they are kept whole and left out of those three.
class IdentityStatistics : public Pass {
 public:
  static constexpr std::string_view kKind = "identity statistics";

  [[nodiscard]] std::string_view kind() const override { return kKind; }
  void add(const Block& block, const Execution& execution) override;
  void merge(const Pass& other) override;
  void exchange(Wire& wire) override;

  /// From now on rows of zeros are only counted, until `add_zero_rows` takes them in.
  void hold_back_zero_rows() { holds_back_zero_rows_ = true; }
  void add_zero_rows();

  [[nodiscard]] Index columns() const { return means_.cols(); }
  [[nodiscard]] Index identities() const { return std::ssize(labels_); }
  [[nodiscard]] const std::vector<Index>& labels() const { return labels_; }
  /// Of complete rows, so some may be 0.
  [[nodiscard]] const std::vector<Index>& counts() const { return counts_; }
  [[nodiscard]] Index complete_rows() const { return std::reduce(counts_.begin(), counts_.end()); }
  [[nodiscard]] auto means() const { return means_.topRows(identities()); }
  [[nodiscard]] const Scatter& scatter() const { return scatter_; }
  [[nodiscard]] const VaryingColumns& varying() const { return varying_; }

  [[nodiscard]] bool has_gaps() const { return !gap_owners_.empty(); }
  [[nodiscard]] Eigen::Map<const Matrix> rows_with_gaps() const {
    return {gap_values_.data(), std::ssize(gap_owners_), columns()};
  }
  /// For each identity, its rows among `rows_with_gaps`.
  [[nodiscard]] std::vector<std::vector<Index>> gaps_by_identity() const;

  /// These statistics with each gap filled in by its identity's observed mean, or failing that the column's.
  [[nodiscard]] IdentityStatistics filled_in(const Execution& execution) const;

 private:
  void start(Index columns);
  Index slot_of(Index label);
  struct WorkerPart;
  void add_rows(const Block& block, const std::vector<Index>& rows, const std::vector<Index>& slots,
                WorkerPart& part, std::vector<Index>& incomplete);
  void add_slice(const Block& block, const Execution& execution);
  void judge_float32(const Execution& execution);

  std::unordered_map<Index, Index> slots_;
  std::vector<Index> labels_;
  std::vector<Index> counts_;
  Matrix means_;  // It has spare rows to grow into.
  Scatter scatter_;
  VaryingColumns varying_;
  std::vector<double> gap_values_;
  std::vector<Index> gap_owners_;
  bool holds_back_zero_rows_ = false;
  /// Of each identity.
  std::vector<Index> zero_rows_;

  // Float32 rows are multiplied in float32 for as long as the scatter of the rows before them allows it.
  // These are of the rows that this part saw, and are never sent.
  Index scatter_rows_ = 0;
  Index rows_until_judged_ = 0;
  /// Empty for float64.
  Eigen::VectorXf float32_limits_;
};

}  // namespace lingauss
