#pragma once

#include <cstdint>
#include <optional>

#include "lingauss/clustering.h"
#include "lingauss/tuning.h"

namespace lingauss {

struct IdentityClusteringOptions {
  /// The number of identities, where it is known.
  std::optional<Index> clusters = std::nullopt;
  bool find_strengths = false;
  /// These two are as in `VerifierOptions`.
  std::uint64_t seed = 0;
  bool trust_input = false;
};

/// How well clusters stand apart, by the cosines of standardised rows, which no label has shaped.
struct Separation {
  /// The mean of Rousseeuw's silhouette over the rows that are not alone: near 1 for tight clusters that lie
  /// far apart, and near 0 for those that touch.
  double silhouette = 0;
  /// How often one row lies further from its own cluster than another does from its nearest other cluster,
  /// as a multiple of that among Gaussian draws with the rows' covariance. So rows without identities get
  /// about 1. Unlike a silhouette, it means the same in few columns as in many.
  double overlap = 1;
};

struct IdentityClustering {
  Clustering clustering;
  /// Fitted to clusters. Its errors against those are no validation, so it has no held-out figures or bounds.
  VerifierFit fit;
  Separation separation;
};

/// Groups rows into identities with neither labels nor a model, and fits a verifier for further rows. The
/// matrix of all pairs is never held.
IdentityClustering cluster_identities(Rows rows, const IdentityClusteringOptions& options = {},
                                      const std::vector<std::string>& column_names = {},
                                      const Execution& execution = {}, Warnings* warnings = nullptr);

}  // namespace lingauss
