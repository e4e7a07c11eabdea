#pragma once

#include <vector>

#include "lingauss/joint_bayesian.h"

// A model of two groups of columns that are independent of each other, within identities and between them.

namespace lingauss {

/// `first`'s columns and then `second`'s. The first's between-identity covariance is multiplied by `weight`.
JointBayesian join_independent(const JointBayesian& first, double weight, const JointBayesian& second);

/// The model of the first group alone.
struct LeadingModel {
  JointBayesian model;
  /// Where each of its directions lies among those of the whole model.
  std::vector<Index> directions;
};

/// That of the first `columns`. Unless they are independent of the others, it is the whole model.
LeadingModel leading_model(const JointBayesian& whole, Index columns);

}  // namespace lingauss
