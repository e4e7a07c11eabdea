#pragma once

#include "imputer/members/coding.h"
#include "linalg/packed.h"

namespace lingauss {

/// Whole vectors, with at least one spare column.
inline Index padded_width(Index columns) { return whole_lines(columns + 1); }

/// Coded rows, made ready to have many Gaussians conditioned on them. It refers to the rows.
class GappyRows {
 public:
  explicit GappyRows(const BoundedRows& rows);

  [[nodiscard]] const BoundedRows& bounded() const { return *rows_; }
  [[nodiscard]] Index rows() const { return padded_.rows(); }
  [[nodiscard]] Index cols() const { return rows_->values.cols(); }
  /// With NaN for a gap, and 0 in the spare columns.
  [[nodiscard]] const Matrix& padded() const { return padded_; }
  /// In memory, the first spare column stands before them.
  [[nodiscard]] std::span<const int> gaps(Index row) const {
    return {gaps_.data() + starts_[row] + 1, gaps_.data() + starts_[row + 1]};
  }
  /// The rows by their number of gaps, so that neighbours have systems of about one size.
  [[nodiscard]] std::span<const Index> order() const { return order_; }
  /// The same without the complete rows.
  [[nodiscard]] std::span<const Index> incomplete() const { return order().subspan(complete_); }

 private:
  const BoundedRows* rows_;
  Matrix padded_;
  std::vector<int> gaps_;
  std::vector<Index> starts_;
  std::vector<Index> order_;
  Index complete_ = 0;
};

}  // namespace lingauss
