#pragma once

#include "lingauss/verifier.h"

namespace lingauss {

/// The mutual information of a typical pair of these rows, as a share of that of two complete rows.
double information_share(const Verifier& verifier, Rows rows, const Execution& execution);

}  // namespace lingauss
