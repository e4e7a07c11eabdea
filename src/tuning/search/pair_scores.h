#pragma once

#include <span>
#include <vector>

#include "lingauss/scoring.h"
#include "tuning/search/candidates.h"

namespace lingauss {

/// The inner product of each trial's row of `left` and its row of `right`.
template <class T>
Vector trial_products(const MatrixOf<T>& left, const MatrixOf<T>& right, std::span<const Trial> trials);

/// What the scores of some trials are made of. Those of independent models of the same rows add.
struct PairTerms {
  /// For each row: its own term, and its square length as each rescaling measures it.
  Vector own;
  Vector weighted_length;
  Vector total_length;
  Vector plain_length;
  /// For each trial.
  Vector cross;
  double constant = 0;
  /// What the weighted length is expected to be, and the other two.
  double expected_weighted = 0;
  double directions = 0;

  PairTerms& operator+=(const PairTerms& other);
  [[nodiscard]] Vector scores(Rescaling rescaling, std::span<const Trial> trials) const;
};

/// Scores pairs of complete rows under any shrinkage of one fit, with no eigendecomposition.
class PairScorer {
 public:
  /// `rows` are preprocessed. Both arguments must outlive this.
  PairScorer(const UnshrunkFit& fit, const Matrix& rows) : fit_(fit), rows_(rows) {}

  /// float32 serves only to rank candidates, and gives way to float64 where it could move a score by a
  /// hundredth. B is multiplied by `between_weight`.
  PairTerms terms(const Choices& choices, std::span<const Trial> trials, Precision precision,
                  double between_weight = 1);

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
