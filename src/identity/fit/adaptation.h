#pragma once

#include <functional>

#include "base/parallel.h"
#include "lingauss/joint_bayesian.h"

namespace lingauss {

/// The first two moments of unlabelled rows, in a model's coordinates and about its mean.
class DomainMoments : public Pass {
 public:
  /// Gives a block's rows as the model takes them.
  using Preparation = std::function<Matrix(const Block&)>;

  DomainMoments(JointBayesian model, Preparation prepare);

  [[nodiscard]] std::string_view kind() const override { return "domain moments"; }
  void add(const Block& block, const Execution& execution) override;
  void merge(const Pass& other) override;
  void exchange(Wire& wire) override;

  /// The model with the rows' mean, and with their excess variance shared out between W and B.
  [[nodiscard]] JointBayesian adapted(double within_share, double between_share) const;

 private:
  JointBayesian model_;
  Preparation prepare_;
  /// The lower triangle of the sum of outer products of [u, 1].
  Matrix sums_;
};

}  // namespace lingauss
