#pragma once

#include <span>
#include <vector>

#include "linalg/byte_codes.h"

namespace lingauss {

/// Finds the pairs of rows for which left.right + left_term + right_term may reach the left row's floor, in
/// 8-bit arithmetic. It misses none, even where that sum is rounded in float32.
///
/// Write the rows as s (p + e) and t (q + f), with whole codes p and q. Then left.right / (s t) is p.q to
/// within |p + e| |f| + |e| |q|, by the Cauchy-Schwarz inequality.
template <class T>
class ByteScreen {
 public:
  using Values = Eigen::Vector<T, Eigen::Dynamic>;

  /// Whether this processor screens rows of this width faster than it multiplies them.
  static bool serves(Index width);

  /// Left rows are divided by `balance` and right rows multiplied by it, which keeps their products. The
  /// bound is tightest where that leaves the two sides alike in the sizes of their columns.
  void set_left(const MatrixOf<T>& rows, const Values& balance);
  void set_floor(Index row, double left_term, double floor);

  /// False if more than `most` pairs survive.
  bool find_survivors(std::span<const T* const> right, const T* right_terms, Index most);
  [[nodiscard]] const std::vector<RowPair>& survivors() const { return survivors_; }

 private:
  LeftCodes left_;
  RightCodes right_;
  Values balance_;
  /// The largest |p + e| and |e| of the left rows.
  float length_ = 0;
  float error_ = 0;
  Eigen::VectorXf balanced_;
  std::vector<RowPair> survivors_;
};

}  // namespace lingauss
