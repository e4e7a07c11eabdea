#include "tuning/calibration/session_correlation.h"

#include <array>

#include "tuning/folds/sample.h"

namespace lingauss {

std::optional<double> estimate_session_correlation(std::span<const HeldOutFold> folds,
                                                   std::span<const Index> sessions) {
  // Sums over identities of their mean distances, so that none with many rows decides alone.
  double within = 0;
  double across = 0;
  for (const HeldOutFold& fold : folds) {
    // Each direction counts as it does in the ratio of a pair. Gaps stand in by their expectation.
    const auto psi = fold.verifier.model().parameters().between_variances.array();
    const Matrix u = fold.transformed * (psi / (1 + 2 * psi)).sqrt().matrix().asDiagonal();
    for (const auto [first, count] : identity_ranges(fold.labels)) {
      std::array<double, 2> sums{};
      std::array<double, 2> pairs{};
      for (Index a = first; a < first + count; ++a) {
        for (Index b = first; b < a; ++b) {
          const int is_across = sessions[fold.row_numbers[a]] == sessions[fold.row_numbers[b]] ? 0 : 1;
          sums[is_across] += (u.row(a) - u.row(b)).squaredNorm();
          pairs[is_across] += 1;
        }
      }
      if (pairs[0] == 0 || pairs[1] == 0) continue;
      within += sums[0] / pairs[0];
      across += sums[1] / pairs[1];
    }
  }
  if (!(across > 0)) return std::nullopt;
  return std::max(0.0, 1 - within / across);
}

}  // namespace lingauss
