#pragma once

#include "imputer/candidates.h"

namespace lingauss {

/// What a member said about the held-out cells, as `HeldOutCells` lists them.
struct HeldOutPredictions {
  /// In the table's units.
  Vector means;
  /// The probability that it gave to a value below the true one.
  Vector ranks;
};

/// A few folds, each of which hides a different tenth of the observed cells. A category counts once for each
/// indicator.
class HeldOutCells {
 public:
  HeldOutCells(const Imputer::Parameters& table, const BoundedRows& rows, std::uint64_t seed);

  [[nodiscard]] Index size() const { return std::ssize(entries_); }
  [[nodiscard]] const std::vector<BoundedRows>& folds() const { return folds_; }

  [[nodiscard]] HeldOutPredictions blank() const { return {Vector::Zero(size()), Vector::Zero(size())}; }
  /// Fills one fold's part of the predictions.
  void predict(Index fold, const CodedTable& coded, const ImputerMember& member,
               HeldOutPredictions& predictions) const;

  /// Their mean square is what tuning minimises.
  [[nodiscard]] Vector residuals(const Vector& means) const;
  [[nodiscard]] ImputerValidation validation(const Vector& means) const;
  /// As in `Imputer::Parameters`.
  [[nodiscard]] double widening(const Vector& ranks) const;

 private:
  struct Entry {
    Index row;
    /// Among the model's columns.
    Index column;
    double truth;
  };

  const Imputer::Parameters* table_;
  std::vector<BoundedRows> folds_;
  /// By fold, row and column.
  std::vector<Entry> entries_;
  std::vector<Index> fold_starts_{0};
  /// For each of the model's columns. A category's indicators share the root of their total variance.
  Vector means_;
  Vector deviations_;
};

}  // namespace lingauss
