#pragma once

#include "identity/scoring/evidence.h"
#include "lingauss/metrics.h"

// Take two sets with the sums a and b, and let C and L be those of their union (set_statistics.h). Since
// (a + b)'C (a + b) / 2 = (C a).b + a'C a / 2 + b'C b / 2, their log-likelihood ratio is
//
//   L(a + b) - L_a - L_b  =  (C a).b  +  (a'C a / 2 + L(0) - L_a)  +  (b'C b / 2 - L_b).
//                            factors     the left term                the right term
//
// C and L(0) depend on the sets' information alone. So between all the sets of one information and all those
// of another, the scores are one matrix product and a term for each side. The right factor is the stored sum
// itself.

namespace lingauss {

/// The factors and terms of calibrated scores, between sets whose union has the form `joint`.
template <class T>
class ScoreFactors {
 public:
  ScoreFactors(EvidenceForm<T>& joint, const Calibration& calibration)
      : joint_(joint), calibration_(calibration) {}

  /// Writes the left factor and returns the left term.
  T left(const SetSums& sets, Index set, T* factor) const {
    const double quadratic =
        joint_.quadratic_and_mean(sets.sum<T>(set), factor, static_cast<T>(calibration_.slope));
    return static_cast<T>(calibration_.slope * (quadratic + joint_.at_zero() - sets.evidence(set)) +
                          calibration_.offset);
  }

  [[nodiscard]] T right_term(const SetSums& sets, Index set) const {
    return static_cast<T>(calibration_.slope * (joint_.quadratic(sets.sum<T>(set)) - sets.evidence(set)));
  }

 private:
  EvidenceForm<T>& joint_;
  Calibration calibration_;
};

}  // namespace lingauss
