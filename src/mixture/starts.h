#pragma once

#include "base/random.h"
#include "mixture/mixture_e_step.h"

// Starts for a mixture's EM, from rows whose gaps have been filled.

namespace lingauss {

/// Each row's cluster, by a few of Lloyd's steps from greedy k-means++ (Arthur and Vassilvitskii 2007).
std::vector<Index> k_means(const Matrix& rows, Index clusters, Random& random);

/// The same clusters, but for one that is cut across its longest axis. One half gets the label `fresh`.
std::vector<Index> split_cluster(const Matrix& rows, std::vector<Index> labels, Index cluster, Index fresh,
                                 Random& random);

/// A rough PPCA of each cluster that has rows.
MixtureFactors start_from_labels(const Matrix& rows, const std::vector<Index>& labels, Index rank,
                                 Random& random);

}  // namespace lingauss
