#pragma once

#include <span>
#include <vector>

#include "lingauss/identity_clustering.h"

// Clusters that need no model: average linkage on the cosines of standardised rows, in a bounded sample.

namespace lingauss {

class CosineClusters {
 public:
  /// Throws unless some rows differ.
  CosineClusters(Rows rows, std::uint64_t seed, const Execution& execution);

  /// The numbers of the sample's rows, which are distinct. They do not depend on the rows' order.
  [[nodiscard]] const std::vector<Index>& sample() const { return sample_; }
  /// A label for each of them, from the cut of the tree with the highest silhouette. That has at least
  /// `least` clusters if the sample is all the rows.
  [[nodiscard]] std::vector<Index> best_cut(Index least, const Execution& execution) const;
  // For these two, `labels` has one for each row of the whole data.
  /// The mean silhouette, by which clusterings are compared.
  [[nodiscard]] double merit(std::span<const Index> labels, const Execution& execution) const;
  [[nodiscard]] Separation separation(std::span<const Index> labels, const Execution& execution) const;

 private:
  struct Figures {
    Index clusters = 0;
    /// Of the rows that are not alone. The other two are of those rows.
    double share = 0;
    double silhouette = 0;
    /// As in `Separation`, but not as a multiple of anything.
    double overlap = 1;
  };

  static Figures figures_of(const MatrixOf<float>& directions, std::span<const Index> names,
                            const Execution& execution);
  [[nodiscard]] Figures figures_in_sample(std::span<const Index> labels, const Execution& execution) const;
  [[nodiscard]] const Figures& by_chance(Index clusters) const;
  [[nodiscard]] double merit_of(const Figures& figures) const;

  std::vector<Index> sample_;
  bool is_whole_ = true;
  /// The sample, with rows of length 1.
  MatrixOf<float> directions_;
  /// Of rows without clusters, from the fewest clusters to the most.
  std::vector<Figures> by_chance_;
};

}  // namespace lingauss
