#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "lingauss/matrix.h"

// Tables that say more than `Rows` can, or say it in less memory. Like `Rows`, these views own nothing.

namespace lingauss {

/// What is known of a table's gaps: a censored cell lies below its entry in `below`, above that in `above`,
/// or between the two. NaN is no limit, and an observed cell's entries are not read. Each of the two is
/// empty, has one row that serves all, or has the table's shape.
struct Limits {
  Rows below = {};
  Rows above = {};

  [[nodiscard]] bool empty() const { return below.cols() == 0 && above.cols() == 0; }
};

/// The probability that a value x is missing: chance + (1 - chance) Phi((centre - x) / width).
struct DetectionCurve {
  double centre = 0;
  double width = 0;
  double chance = 0;
  /// Its evidence: Spearman's, of the columns' levels with their numbers of gaps.
  double rank_correlation = 0;
};

/// What makes each column's detection limit the centre of such a curve.
struct SoftEdges {
  /// Empty for hard limits, or one for each column.
  Vector widths = {};
  double chance = 0;
};

/// The limit below which a column's gaps lie, unless they have `Limits` of their own. A model keeps it.
struct DetectionLimit {
  /// None, one for all columns, or one for each, with NaN for a column that has none.
  std::vector<double> values = {};
  /// In place of `values`: each column's lowest observed value.
  bool is_minimum = false;
  SoftEdges edges = {};
  /// In place of all three: whether to fit a `DetectionCurve`. Without a value, it is fitted where columns of
  /// one kind have more gaps the lower they are.
  std::optional<bool> has_curve = false;

  /// One for each column, given each column's lowest observed value. Empty where no column has a limit.
  [[nodiscard]] Vector for_columns(const Vector& lowest) const;
};

/// Compressed sparse rows, whose absent cells are gaps. Row i has the cells from `starts[i]` to
/// `starts[i + 1]`, in ascending order of their columns.
struct SparseRows {
  Index width = 0;
  std::span<const Index> starts = {};
  std::span<const std::int32_t> columns = {};
  std::span<const double> values = {};
};

/// Genotypes at two bits a call, as in a PLINK .bed file. A row is a sample, and a column is a variant, whose
/// calls lie together, four to a byte from the low bits up. The codes 0 to 3 mean 2, a gap, 1 and 0.
struct Genotypes {
  const std::uint8_t* codes = nullptr;
  Index rows = 0;
  Index columns = 0;
  /// The distance between variants, in bytes.
  Index stride = 0;
  /// The place of row 0 among each variant's calls.
  Index first = 0;
};

/// A table in any of these forms.
class Cells {
 public:
  enum class Storage : std::uint8_t { dense, sparse, genotypes };

  Cells() = default;
  Cells(Rows rows, Limits limits = {}, Rows keys = {}) : dense_(rows), limits_(limits), keys_(keys) {}
  template <class Derived>
  Cells(const Eigen::MatrixBase<Derived>& rows, Limits limits = {}, Rows keys = {})
      : Cells(Rows(rows), limits, keys) {}
  template <class T>
  Cells(const T* data, Index rows, Index columns, Index stride) : Cells(Rows(data, rows, columns, stride)) {}
  Cells(SparseRows rows);
  Cells(Genotypes rows);

  [[nodiscard]] Index rows() const { return dense_.rows(); }
  [[nodiscard]] Index cols() const { return dense_.cols(); }
  [[nodiscard]] Storage storage() const { return storage_; }
  [[nodiscard]] bool is_dense() const { return storage_ == Storage::dense; }

  /// Of a table that is not dense, this has the shape and no values.
  [[nodiscard]] const Rows& dense() const { return dense_; }
  [[nodiscard]] const Limits& limits() const { return limits_; }
  /// Empty, or some numbers beside each row that may relate it to others: a group's number, or a time. NaN is
  /// none. Only an imputer reads them.
  [[nodiscard]] const Rows& keys() const { return keys_; }
  [[nodiscard]] const SparseRows& sparse() const { return sparse_; }
  [[nodiscard]] const Genotypes& genotypes() const { return genotypes_; }

  [[nodiscard]] Cells slice(Index first, Index count) const;

  /// The same table as a dense one, with NaN for a gap. It lies in `room` unless it is dense already.
  [[nodiscard]] Cells expanded(Matrix& room) const;

  /// Throws `InvalidInput` unless the parts agree. `first_row` numbers the rows in errors.
  void validate(Index first_row = 0) const;

 private:
  Storage storage_ = Storage::dense;
  Rows dense_;
  Limits limits_;
  Rows keys_;
  SparseRows sparse_;
  Genotypes genotypes_;
};

}  // namespace lingauss
