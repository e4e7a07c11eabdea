#pragma once

#include "imputer/members/coding.h"

namespace lingauss {

/// Factor analysis by variational Bayes: each column has its own noise, and the components that the rows do
/// not support are dropped. The rank stays low enough for a step to take about `step_work` multiply-adds.
ImputerMember fit_base_model(const BoundedRows& coded, const DetectionLimit& curve, double step_work,
                             std::uint64_t seed, const Execution& execution);

}  // namespace lingauss
