#pragma once

#include <optional>
#include <span>

#include "tuning/folds/held_out.h"

namespace lingauss {

/// One less the ratio of the squared distances within an identity's sessions to those across them. Empty if
/// no identity has both. `sessions` are those of the whole data set's rows.
std::optional<double> estimate_session_correlation(std::span<const HeldOutFold> folds,
                                                   std::span<const Index> sessions);

}  // namespace lingauss
