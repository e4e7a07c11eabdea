#pragma once

#include <memory>

#include "latent/e_step/e_step.h"
#include "latent/e_step/factors.h"

namespace lingauss {

/// A mixture in a table's coordinates.
struct MixtureFactors {
  Vector weights;
  std::vector<Factors> clusters;

  [[nodiscard]] Index size() const { return weights.size(); }
  [[nodiscard]] Index rank() const { return clusters[0].rank(); }
};

struct MixtureStatistics {
  double rows = 0;
  double log_likelihood = 0;
  /// Each in its own cluster's whitened coordinates, with the rows weighted by their responsibilities.
  std::vector<LatentStatistics> clusters;

  void merge(const MixtureStatistics& other);
  void exchange(Wire& wire) { wire(rows, log_likelihood, clusters); }
};

/// The E-step as a pass over the rows: every cluster is conditioned on a tile, and then takes its share of
/// it.
class MixtureEStep final : public Pass {
 public:
  static constexpr std::string_view kKind = "mixture E-step";

  MixtureEStep() = default;
  /// `rows` is about how many are to come.
  MixtureEStep(const ColumnTransform& coordinates, const MixtureFactors& mixture, Index rows);

  [[nodiscard]] std::string_view kind() const override { return kKind; }
  void add(const Block& block, const Execution& execution) override;
  void merge(const Pass& other) override { sums_.merge(dynamic_cast<const MixtureEStep&>(other).sums_); }
  void exchange(Wire& wire) override { wire(clusters_, rows_, sums_); }

  MixtureStatistics take() { return std::move(sums_.total()); }

 private:
  struct Cluster {
    double log_weight = 0;
    ColumnTransform whitening;
    Matrix loadings;
    /// log (2 pi Psi_j)
    Vector log_noise;

    void exchange(Wire& wire) { wire(log_weight, whitening, loadings, log_noise); }
  };
  using Workspaces = std::vector<std::unique_ptr<LatentWorkspace>>;

  void add_tile(const Rows& rows, Index first_row, Workspaces& workspaces, MixtureStatistics& sums) const;

  std::vector<Cluster> clusters_;
  Index rows_ = 0;
  WorkerSums<MixtureStatistics> sums_;

  // Made from the above where the rows are, and never sent.
  std::vector<std::unique_ptr<Conditioner>> conditioners_;
  std::vector<Workspaces> workspaces_;
};

}  // namespace lingauss
