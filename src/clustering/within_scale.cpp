#include "clustering/within_scale.h"

#include <cmath>

#include "clustering/agglomeration.h"

namespace lingauss {
namespace {

/// The variance within clusters of complete rows, less three standard errors. A direction counts as much as
/// it tells of the identity.
double least_within_variance(const JointBayesian& model, const SetSums& rows, std::span<const Index> names) {
  constexpr double kStandardErrors = 3;
  const Vector psi = scoring_variances(model);
  Vector weights = psi.array() / (1 + psi.array());
  weights /= weights.sum();
  const Partition partition(model, rows, {}, names, kSerial);
  const double freedom = static_cast<double>(names.size() - cluster_names(names).size());
  if (freedom == 0) return 0;
  double squares = 0;
  Cluster row;
  Cluster scratch;
  for (Index i = 0; i < rows.size(); ++i) {
    const Cluster& cluster = partition.at(names[i], scratch);
    squares +=
        (lone_row(rows, i, row).total.sum - cluster.total.sum / cluster.size()).cwiseAbs2().dot(weights);
  }
  return squares / freedom - kStandardErrors * std::sqrt(2 * weights.squaredNorm() / freedom);
}

}  // namespace

SetSums scaled_rows(const JointBayesian& model, const SetSums& rows, std::span<const Index> taken,
                    double scale, const Execution& execution) {
  AnyMatrix scaled = std::visit(
      [&]<class T>(const MatrixOf<T>& sums) -> AnyMatrix {
        return MatrixOf<T>(static_cast<T>(scale) * sums(taken, Eigen::all));
      },
      rows.sums());
  SetSums result(std::move(scaled), [&](Index i) { return rows.information(taken[i]); });
  result.compute_evidence(model, execution);
  return result;
}

double scale_to_fit_clusters(const JointBayesian& model, const SetSums& rows, const MergeRule& rule,
                             const Execution& execution) {
  constexpr Index kMostRows = 2048;
  // Split identities hide part of their variance, so the estimate grows for a few steps.
  constexpr int kMostSteps = 5;
  constexpr double kLeastExcess = 1.05;
  std::vector<Index> taken;
  for (Index row = 0; row < rows.size() && std::ssize(taken) < kMostRows; ++row) {
    if (!rows.is_empty(row) && rows.information(row).missing.empty()) taken.push_back(row);
  }
  double scale = 1;
  for (int step = 0; step < kMostSteps; ++step) {
    const SetSums sample = scaled_rows(model, rows, taken, scale, execution);
    const double variance =
        least_within_variance(model, sample, merge_by_posterior(model, sample, rule, {}, execution).names);
    if (!(variance > kLeastExcess)) break;
    scale /= std::sqrt(variance);
  }
  return scale;
}

}  // namespace lingauss
