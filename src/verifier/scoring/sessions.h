#pragma once

#include <optional>
#include <span>

#include "tuning/folds/held_out.h"

// The samples of one recording session share a part rho of their variation. The mean of n of them then has
// the variance W (1 + (n - 1) rho) / n about their identity, so it is worth n / (1 + (n - 1) rho) independent
// samples.

namespace lingauss {

struct TuningSample;

/// What each of the `samples` of one session counts for.
inline double session_weight(double samples, double correlation) {
  return samples > 1 ? 1 / (1 + (samples - 1) * correlation) : 1;
}

/// Returns `sessions`, if they are none or one for each of the data's rows.
std::span<const Index> checked_sessions(std::span<const Index> sessions, const Dataset& data,
                                        const TuningSample& sample);

/// One less the ratio of the squared distances within an identity's sessions to those across them. Empty if
/// no identity has both. `sessions` are those of the whole data set's rows.
std::optional<double> estimate_session_correlation(std::span<const HeldOutFold> folds,
                                                   std::span<const Index> sessions);

}  // namespace lingauss
