#pragma once

#include "identity/fit/moments.h"
#include "lingauss/scoring.h"
#include "tuning/folds/preprocessing.h"

namespace lingauss {

/// Some of a fold's rows, and trials among them. The targets come first.
struct HeldOutTrials {
  /// Of the sample.
  std::vector<Index> rows;
  std::vector<Trial> trials;
  Index targets = 0;
  Index identities = 0;
};

/// The sample's identities dealt into folds. There are none where too few identities have repeats.
struct Folds {
  /// Sorted. An identity that is not here is never held out.
  std::vector<Index> labels;
  std::vector<Index> fold_of_label;
  std::vector<HeldOutTrials> held_out;

  [[nodiscard]] Index size() const { return std::ssize(held_out); }
  [[nodiscard]] std::optional<Index> fold_of(Index label) const;
};

/// With the `sessions` of the data set's rows, targets are pairs from different sessions, if each fold has
/// some.
Folds deal_folds(const TuningSample& sample, std::uint64_t seed, std::span<const Index> sessions = {});

/// Identity statistics after a preprocessing: for each fold, and last for the identities in none.
class FoldPass : public Pass {
 public:
  static constexpr std::string_view kKind = "folds";

  FoldPass() = default;
  FoldPass(RowFilter filter, Preprocessing preprocessing, const Folds& folds);

  [[nodiscard]] std::string_view kind() const override { return kKind; }
  void add(const Block& block, const Execution& execution) override;
  void merge(const Pass& other) override;
  void exchange(Wire& wire) override {
    wire(filter_, preprocessing_, folds_.labels, folds_.fold_of_label, parts_, outliers_);
  }

  /// How many rows were left out as such.
  [[nodiscard]] Index outliers() const { return outliers_; }
  [[nodiscard]] ColumnCoverage coverage() const;

  /// Each part's moments. With gaps they are the expected ones, under a model of all the parts.
  [[nodiscard]] std::vector<Moments> moments(const JointBayesianOptions& options,
                                             const Execution& execution) const;

 private:
  /// The preprocessed rows are kept as `T`, which is the block's own type.
  template <class T>
  void add_chunk(const Block& block, const Execution& execution);
  /// Each row's part, or one of the negative codes for a row that is left out.
  [[nodiscard]] std::vector<Index> parts_of(const Block& block, const Execution& execution) const;

  RowFilter filter_;
  Preprocessing preprocessing_;
  /// Without their trials.
  Folds folds_;
  std::vector<IdentityStatistics> parts_;
  Index outliers_ = 0;
};

/// Of the complete rows, which have `width` columns if there are any.
Moments complete_moments(const IdentityStatistics& statistics, Index width, const Execution& execution);

/// The parts' moments together, less those of the part `left_out`, if there is one.
Moments pooled_moments(const std::vector<Moments>& parts, Index left_out = -1);

}  // namespace lingauss
