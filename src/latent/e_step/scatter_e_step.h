#pragma once

#include <memory>

#include "base/reduction.h"
#include "lingauss/dataset.h"
#include "table/gap_systems.h"

// The E-step of any Gaussian N(0, P^-1) whose rows have few gaps. With m a row's gaps and o its other cells,
//
//     y_m | y_o ~ N(-P_mm^-1 P_mo y_o, P_mm^-1)      log |C_oo| = log |C| + log |P_mm|.
//
// A row costs the cube of its gaps, where conditioning on z costs the cube of the rank.

namespace lingauss {

/// The first phase: the posterior of each row's gaps. Each thread has its own.
class GapPosteriors {
 public:
  /// `precision` is d x d. `want` is the solution, or the inverse for the covariances too.
  void condition(const MaskedTile& tile, const Matrix& precision, PackedSolver::Want want);

  /// n x d: E[y]
  [[nodiscard]] const Matrix& filled() const { return filled_; }
  /// Each row's log |P_mm| + y_o' C_oo^-1 y_o.
  [[nodiscard]] const Vector& misfits() const { return misfits_; }
  /// A row's gaps, and their covariance as its `inverse`.
  [[nodiscard]] const GapSystems& gaps() const { return systems_; }

 private:
  GapSystems systems_;
  Matrix sides_;
  Matrix filled_;
  Vector misfits_;
};

/// Sums over the rows.
struct ScatterStatistics {
  double weight = 0;
  double misfit = 0;
  /// d: E[y]
  Vector sum;
  /// The lower triangles of E[y] E[y]' and of cov(y).
  Matrix filled_scatter;
  Matrix gap_covariance;

  /// The second phase.
  void accumulate(const GapPosteriors& posteriors);

  [[nodiscard]] Vector mean() const { return sum / weight; }
  /// The mean of E[yy'].
  [[nodiscard]] Matrix second_moment() const;

  void merge(const ScatterStatistics& other);
  void exchange(Wire& wire) { wire(weight, misfit, sum, filled_scatter, gap_covariance); }
};

class ScatterEStep final : public Pass {
 public:
  static constexpr std::string_view kKind = "scatter E-step";

  ScatterEStep() = default;
  /// The Gaussian is in the coordinates of `centring`.
  ScatterEStep(ColumnTransform centring, Matrix precision)
      : centring_(std::move(centring)), precision_(std::move(precision)) {}

  [[nodiscard]] std::string_view kind() const override { return kKind; }
  void add(const Block& block, const Execution& execution) override;
  void merge(const Pass& other) override { sums_.merge(dynamic_cast<const ScatterEStep&>(other).sums_); }
  void exchange(Wire& wire) override { wire(centring_, precision_, sums_); }

  ScatterStatistics take() { return std::move(sums_.total()); }

 private:
  struct Workspace {
    MaskedTile tile;
    GapPosteriors posteriors;
  };

  ColumnTransform centring_;
  Matrix precision_;
  WorkerSums<ScatterStatistics> sums_;
  std::vector<std::unique_ptr<Workspace>> workspaces_;
};

}  // namespace lingauss
