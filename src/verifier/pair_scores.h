#pragma once

#include <span>
#include <vector>

#include "lingauss/scoring.h"
#include "verifier/candidates.h"

namespace lingauss {

/// The inner product of each trial's row of `left` and its row of `right`.
template <class T>
Vector trial_products(const MatrixOf<T>& left, const MatrixOf<T>& right, std::span<const Trial> trials);

/// Scores pairs of complete rows under any shrinkage of one fit, with no eigendecomposition.
class PairScorer {
 public:
  /// `rows` are preprocessed. Both arguments must outlive this.
  PairScorer(const UnshrunkFit& fit, const Matrix& rows) : fit_(fit), rows_(rows) {}

  /// The trials' scores under each rescaling. float32 serves only to rank candidates, and gives way to
  /// float64 where it could move a score by a hundredth.
  std::vector<Vector> scores(const Choices& choices, std::span<const Rescaling> rescalings,
                             std::span<const Trial> trials, Precision precision);

 private:
  [[nodiscard]] Matrix along_axes() const;

  const UnshrunkFit& fit_;
  const Matrix& rows_;
  /// `along_axes`, each made when it is first needed, and the mean square of its columns.
  Matrix exact_;
  MatrixOf<float> rounded_;
  Vector mean_squares_;
};

}  // namespace lingauss
