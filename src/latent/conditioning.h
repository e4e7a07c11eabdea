#pragma once

#include <cstdint>
#include <vector>

#include "latent/frame.h"
#include "latent/records.h"

// The posterior of z given a row's observed cells, in a frame where the model's mean is 0 and its noise is 1.
// With w_j the loadings of column j there, and sums over the observed columns,
//
//     M = I + sum w_j w_j'      b = sum w_j y_j      z | y ~ N(M^-1 b, M^-1).

namespace lingauss {

/// What all rows share.
struct Conditioner {
  /// `uncertainty` is empty or as in `LowRankGaussian::Parameters`; with it, M and b are their expectations
  /// over the loadings and the mean. `gappy_rows` is about how many rows with gaps are to come.
  Conditioner(ColumnFrame whitening, Matrix whitened_loadings, const Matrix& uncertainty, Index gappy_rows);

  [[nodiscard]] Index rank() const { return loadings.cols(); }
  [[nodiscard]] Index tile_rows() const;
  /// About what a tile takes in memory, and a row in multiply-adds.
  [[nodiscard]] double tile_bytes() const;
  [[nodiscard]] double row_work() const;

  ColumnFrame frame;
  Matrix loadings;
  /// Each column's term of M, and last a term of zeros, as the first `summed_width` values of a record. They
  /// are cut into panels, which lie one below the other. Left empty where they would not repay their size.
  Matrix terms;
  Index summed_width = 0;
  /// The records of a row with nothing observed and of a complete one.
  Matrix extremes;
  /// For a complete row: the solved record, M^-1 and log |M|.
  Matrix complete_record;
  Matrix complete_covariance;
  double complete_log_determinant = 0;
};

/// One thread's work on up to 64 rows, so that a column's gaps are the bits of one word.
class ConditionedTile {
 public:
  explicit ConditionedTile(const Conditioner& conditioner);

  /// `first_row` numbers the rows in errors.
  void condition(const Rows& rows, Index first_row, RecordSolver::Want want);

  [[nodiscard]] Index rows() const { return rows_; }
  [[nodiscard]] bool complete() const { return complete_; }
  [[nodiscard]] bool is_gap(Index row, Index column) const { return (gaps_[column] >> row & 1U) != 0; }

  /// The rows in the frame, with 0 for a gap.
  [[nodiscard]] auto values() const { return values_.topRows(rows_); }
  /// Each row's [E[z], 1].
  [[nodiscard]] auto means() const { return means_.topRows(rows_); }
  /// The packed M^-1 of a row, if the inverse was wanted.
  [[nodiscard]] const double* covariance(Index row) const {
    return complete_ ? conditioner_->complete_record.data() : &records_(row, 0);
  }
  [[nodiscard]] auto log_determinants() const { return log_determinants_.head(rows_); }
  /// b' M^-1 b
  [[nodiscard]] auto explained() const { return explained_.head(rows_); }

  /// Adds each column's sum of squares, and returns their total.
  double add_squares(Vector& by_column) const;

  /// Adds E[[z; 1][z; 1]'] of all rows to `total`, and of the rows that have column j to row j of
  /// `by_column`. For a tile with gaps whose moments were wanted.
  void add_moments(Vector& total, Matrix& by_column);

  /// y' C^-1 y of each row, as |y - W z|^2 + |z|^2. Unlike y'y - b' M^-1 b this does not cancel when the
  /// noise is small. It spends `values`.
  Vector distances();

 private:
  void load(const Rows& rows, Index first_row);
  void list_columns(std::uint64_t rows);
  void sum_terms(Index first, Index count);
  void sum_outer_products(Index row);
  void build_records();

  const Conditioner* conditioner_;
  RecordSolver solver_;
  Index rows_ = 0;
  bool complete_ = true;
  Matrix values_;
  Matrix products_;
  Matrix means_;
  Matrix records_;
  Vector log_determinants_;
  Vector explained_;
  std::vector<std::uint64_t> gaps_;
  /// Each row's gaps, or its observed columns if its bit in `by_observed_` is set: whichever are fewer.
  /// The number of the zero term follows.
  MatrixOf<int> lists_;
  std::vector<Index> list_sizes_;
  std::uint64_t by_observed_ = 0;
};

}  // namespace lingauss
