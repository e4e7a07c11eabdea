#pragma once

#include <span>

#include "lingauss/verifier.h"
#include "lingauss/warnings.h"

// What can be scored, but should not be trusted.

namespace lingauss {

/// Whether arithmetic in `precision` keeps this verifier's scores accurate.
bool is_precise_enough(const Verifier& verifier, Precision precision);

/// Warns of rows of zeros, of rows with nothing observed, and of a model that even float64 cannot score
/// accurately. A row whose entry in `sets` is negative is passed over.
void warn_of_blank_rows(const Verifier& verifier, Rows rows, std::span<const Index> sets, Warnings& warnings);

}  // namespace lingauss
