#pragma once

#include "imputer/members/candidates.h"

namespace lingauss {

/// What a member said about the held-out cells, as `HeldOutCells` lists them.
struct HeldOutPredictions {
  /// In the table's units.
  Vector means;
  /// The probability that it gave to a value below the true one.
  Vector ranks;
};

/// A few folds, each of which hides a different tenth of the observed cells. Cells whose real gaps go
/// together are hidden together. A category counts once for each indicator.
class HeldOutCells {
 public:
  struct Entry {
    Index row;
    /// Among the model's columns.
    Index column;
    double truth;
  };

  /// `dealt` is empty, or has the fold that hides each cell, with -1 for none.
  HeldOutCells(const Imputer::Parameters& table, const BoundedRows& rows, std::uint64_t seed,
               const MatrixOf<int>& dealt = {});

  [[nodiscard]] std::span<const Entry> entries() const { return entries_; }
  [[nodiscard]] std::span<const Entry> entries_of(Index fold) const {
    return {entries_.data() + fold_starts_[fold], entries_.data() + fold_starts_[fold + 1]};
  }
  [[nodiscard]] Index place_of(const Entry& entry) const { return &entry - entries_.data(); }

  [[nodiscard]] Index size() const { return std::ssize(entries_); }
  [[nodiscard]] const std::vector<BoundedRows>& folds() const { return folds_; }

  [[nodiscard]] HeldOutPredictions blank() const { return {Vector::Zero(size()), Vector::Zero(size())}; }
  /// Adds a member's share to one fold's part of the predictions.
  void predict(Index fold, const ColumnCoding& coding, const BoundedRows& coded, const ImputerMember& member,
               double weight, HeldOutPredictions& predictions) const;
  /// Copies one fold's part from the means of all its gaps, which are in the model's columns.
  void take(Index fold, const Matrix& gaps, Vector& means) const;

  /// For each of the model's columns, how far it is best to move from the `means` toward the `others`.
  [[nodiscard]] Vector blending_weights(const Vector& means, const Vector& others) const;
  [[nodiscard]] Vector blended(const Vector& means, const Vector& others, const Vector& weights) const;

  /// Their mean square is what tuning minimises.
  [[nodiscard]] Vector residuals(const Vector& means) const;
  [[nodiscard]] ImputerValidation validation(const Vector& means) const;
  /// As in `Imputer::Parameters`.
  [[nodiscard]] double widening(const Vector& ranks) const;
  /// As in `MemberSelection`.
  [[nodiscard]] Vector reaches(const Vector& means) const;

 private:
  /// A cell of the table.
  struct Hidden {
    Index row;
    Index column;
    double truth;
    /// Its first entry, or -1 for a category that has no indicator.
    Index place;
    /// Where class densities fill it.
    double fill = std::nan("");
  };

  void add_fold(const BoundedRows& rows, const Matrix& truth, BoundedRows hidden);

  const Imputer::Parameters* table_;
  std::vector<std::vector<GapCompanion>> companions_;
  std::vector<Hidden> cells_;
  /// Each column's real gaps, but for the censored ones.
  Vector gap_counts_;
  std::vector<BoundedRows> folds_;
  /// By fold, row and column.
  std::vector<Entry> entries_;
  std::vector<Index> fold_starts_{0};
  /// For each fold, each cell's place among the entries, or -1.
  std::vector<MatrixOf<int>> places_;
  /// For each of the model's columns. A category's indicators share the root of their total variance.
  Vector means_;
  Vector deviations_;
};

}  // namespace lingauss
