#pragma once

#include "latent/e_step/factors.h"
#include "lingauss/factor_analysis.h"
#include "lingauss/message.h"

namespace lingauss {

/// Turns factors that lie on their principal axes to meet the criterion, in descending order of the variance
/// that they explain. After an oblique rotation it returns their correlations, and leaves as the loadings the
/// pattern times the Cholesky factor of those. Otherwise it returns nothing.
Matrix rotate_factors(Factors& factors, FactorRotation rotation, bool kaiser, const Execution& execution,
                      std::vector<Message>& warnings);

}  // namespace lingauss
