#include "tuning/calibration/trial_information.h"

#include "base/checks.h"
#include "identity/scoring/evidence.h"
#include "identity/scoring/mutual_information.h"
#include "identity/sets/gap_patterns.h"
#include "verifier/scoring/projection.h"

namespace lingauss {

double information_share(const Verifier& verifier, Rows rows, const Execution& execution) {
  // They give the median to a few percent.
  constexpr Index kMostPairs = 100;
  // A calibration whose trials had nothing to go by says nothing of others either, and must not divide by 0.
  constexpr double kLeastShare = 1e-3;
  const Index pairs = std::min(kMostPairs, rows.rows() / 2);
  std::vector<Index> numbers(2 * pairs);
  for (Index i = 0; i < 2 * pairs; ++i) numbers[i] = i * rows.rows() / (2 * pairs);
  const Matrix some = gather_rows(rows, numbers);
  const double complete = complete_pair_information(verifier.model());
  if (!any_not_finite(some.data(), some.size()) || !(complete > 0)) return 1;

  SetSums sets = project_rows(verifier, some, {}, Precision::float64, execution);
  sets.compute_evidence(verifier.model(), execution);
  Evidence<double> evidence(verifier.model());
  std::vector<double> shares(pairs);
  for (Index a = 0; a < pairs; ++a) {
    const Index b = pairs + a;
    shares[a] =
        mutual_information(sets, a, sets, b, evidence.ratio(sets, a, sets, b).joint_at_zero) / complete;
    poll(execution);
  }
  std::ranges::nth_element(shares, shares.begin() + pairs / 2);
  return std::clamp(shares[pairs / 2], kLeastShare, 1.0);
}

}  // namespace lingauss
