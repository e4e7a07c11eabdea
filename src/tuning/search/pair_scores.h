#pragma once

#include <span>
#include <vector>

#include "linalg/tridiagonal.h"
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

/// Scores pairs of complete rows under any shrinkage of one fit. Along axes that make W tridiagonal, every
/// shrunk W is so too, and every B is that plus a term of rank below the number of identities.
class PairScorer {
 public:
  /// `rows` are preprocessed.
  PairScorer(const UnshrunkFit& fit, const Matrix& rows);

  /// They serve to rank candidates, so they are in float32 unless that could move a score by a hundredth. B
  /// is multiplied by `between_weight`.
  [[nodiscard]] PairTerms terms(const Choices& choices, std::span<const Trial> trials,
                                double between_weight = 1) const;

 private:
  FitSizes sizes_;
  double unseen_;
  double unseen_within_;
  Tridiagonal within_;
  /// L', or L'L where L has so many rows that the dense form is the cheaper one.
  Matrix loadings_;
  /// The centred rows along the axes, and the mean square along each axis.
  Matrix rows_;
  Vector mean_squares_;
};

}  // namespace lingauss
