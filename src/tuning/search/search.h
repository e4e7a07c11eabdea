#pragma once

#include "tuning/search/cross_validation.h"

// One choice moves at a time, for as long as that wins a `Race`. A stage that brings choices of its own has
// them tuned in a race of its own, and must then win clearly on all the folds.

namespace lingauss {

/// Where a search starts, and what serves where nothing can be held out.
Candidate first_candidate(CrossValidation& validation, const VerifierOptions& options);

/// Makes each choice that `options` leave open, but for the kernel features.
Candidate search_columns(CrossValidation& validation, const Candidate& start, const VerifierOptions& options);

/// Adds kernel features where `options` ask for them, or they win clearly.
Candidate search_kernel_features(CrossValidation& validation, const Candidate& columns,
                                 const VerifierOptions& options);

/// Gives a candidate without a rescaling one, if `options` allow that and it does about as well.
Candidate with_safe_rescaling(CrossValidation& validation, const Candidate& chosen,
                              const VerifierOptions& options);

}  // namespace lingauss
