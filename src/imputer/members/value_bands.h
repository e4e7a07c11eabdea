#pragma once

#include "base/row_bits.h"
#include "imputer/members/mixture_posteriors.h"

// A column of few values, or with a mass at an end, is not Gaussian after any warp. So its gaps are drawn as
// predictive mean matching draws them: from the column's values among rows of like predicted mean. A model
// keeps only each band's shares of the column's levels, and no donor.

namespace lingauss {

/// Sets `levels` and `level_ends`. The rows have no outliers.
void choose_levels(const BoundedRows& rows, Imputer::Parameters& table);

/// For each observed cell, its mean given the rest of its row, in one cluster and with the gaps drawn. It is
/// that of a fit without the cell, as a gap's is. `weights` are those that the rows had in the fit.
Matrix means_given_the_rest(const ImputerMember& mixture, const MixturePrecisions& precisions,
                            const GappyRows& rows, const ClusterRows& clusters, const Vector& weights,
                            std::uint64_t seed);
/// The same for a model of low rank.
Matrix means_given_the_rest(const LowRankGaussian& model, const BoundedRows& coded,
                            const Execution& execution);

/// A replicate's `bands`. A column for which `is_wanted` is false gets none. `means` and `weights` are of the
/// first rows.
Matrix count_bands(const Imputer::Parameters& table, const ColumnCoding& coding, const Matrix& coded,
                   const Matrix& means, const Vector& weights, const std::vector<bool>& is_wanted);

[[nodiscard]] bool has_bands(const Imputer::Parameters& table, const ImputerMember& replicate, Index column);

/// A value in the table's units, for a cell of a model's column with this coded mean.
double draw_from_bands(const Imputer::Parameters& table, const ImputerMember& replicate, Index column,
                       double mean, RowBits& bits);

}  // namespace lingauss
