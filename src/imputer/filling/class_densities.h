#pragma once

#include "imputer/members/coding.h"

// A column with more categories than get indicators is filled by a model of its own: each category has a mean
// in the columns that tell them apart best, and all share a covariance.

namespace lingauss {

/// For each such column of the table, from its `values` and their `coded` rows.
std::vector<ClassDensities> fit_class_densities(const Imputer::Parameters& table, const Matrix& values,
                                                const Matrix& coded);

/// Each category's probability, given a coded row's observed cells.
Vector class_shares(const ClassDensities& classes, const double* coded);

double likeliest_class(const ClassDensities& classes, const double* coded);

}  // namespace lingauss
