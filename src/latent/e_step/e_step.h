#pragma once

#include <memory>

#include "base/reduction.h"
#include "latent/e_step/compact_conditioning.h"
#include "latent/e_step/conditioning.h"
#include "lingauss/dataset.h"

namespace lingauss {

/// The expected sufficient statistics: sums over the rows, in coordinates where the model's mean is 0 and its
/// noise is 1. Below, u = [z; 1]. A censored cell counts as one whose value is missing data, like z.
struct LatentStatistics {
  /// log |M| + y' C^-1 y, less twice the log probability of the limits
  double misfit = 0;
  /// d: y_j^2
  Vector squares;
  /// (q + 1) x d: E[u] y_j
  Matrix cross;
  /// E[u] E[u]'
  Matrix mean_moments;
  /// The packed E[uu']: over tiles without gaps, and over the others.
  Vector complete_moments;
  Vector gappy_moments;
  /// d packed matrices: E[uu'] over the rows that have column j, in tiles with gaps.
  Matrix column_moments;
  /// Empty where no cell is censored, and otherwise as in `CensoredCells::Sums`.
  Vector censored_counts;
  Matrix missing_information;

  /// Sizes the sums, unless that has been done.
  void begin(Index columns, Index rank);
  /// Each column's number of cells that the sums cover, given those that are observed.
  [[nodiscard]] Vector with_censored(const Vector& counts) const {
    return censored_counts.size() > 0 ? counts + censored_counts : counts;
  }

  /// The second phase of the E-step. It adds all but `misfit` and the terms in censored values, and spends
  /// the posteriors' moments. `weights` has one for each row, or is empty for all 1.
  void accumulate(LatentPosteriors& posteriors, std::span<const double> weights = {});

  /// E[uu'] over all rows.
  [[nodiscard]] Matrix moments() const;

  /// Each column's normal matrix, as a packed system of size q + 1 with b = 0. One serves all if there was no
  /// gap.
  [[nodiscard]] Matrix normal_matrices() const { return normal_matrices(0, column_moments.rows()); }
  /// Those of some columns.
  [[nodiscard]] Matrix normal_matrices(Index first, Index count) const;

  void merge(const LatentStatistics& other);
  void exchange(Wire& wire);
};

/// The statistics of `rows` complete rows with this mean of y and of yy'.
LatentStatistics statistics_of_moments(const Conditioner& model, double rows, const Vector& mean,
                                       const Matrix& second_moment);

/// Whether y'y - b' M^-1 b would lose over four digits of y' C^-1 y.
bool noise_is_faint(const Matrix& whitened_loadings);

/// The E-step as a pass over the rows.
class LatentEStep final : public Pass {
 public:
  static constexpr std::string_view kKind = "latent E-step";

  LatentEStep() = default;
  /// The middle three are the arguments of `Conditioner`. `detection_limits` is empty, or has one for each of
  /// the table's columns.
  LatentEStep(ColumnTransform whitening, Matrix loadings, Matrix uncertainty, Index gappy_rows,
              Vector detection_limits = {}, SoftEdges edges = {});

  [[nodiscard]] std::string_view kind() const override { return kKind; }
  void add(const Block& block, const Execution& execution) override;
  void merge(const Pass& other) override { sums_.merge(dynamic_cast<const LatentEStep&>(other).sums_); }
  void exchange(Wire& wire) override {
    wire(whitening_, loadings_, uncertainty_, gappy_rows_, detection_limits_, edges_.widths, edges_.chance,
         uses_residuals_, sums_);
  }
  /// Under a detection limit, each absent cell says something.
  [[nodiscard]] bool takes(const Cells& cells) const override {
    return cells.is_dense() || detection_limits_.size() == 0;
  }

  LatentStatistics take();

 private:
  struct Sums {
    LatentStatistics statistics;
    /// What tables that are not dense add to its `cross`, transposed and padded.
    Matrix compact_cross;
    CensoredCells::Sums censored;

    void merge(const Sums& other);
    void exchange(Wire& wire) { wire(statistics, compact_cross, censored); }
  };

  void add_compact(const Block& block, const Execution& execution);
  /// What `misfit` gets of the rows' observed cells.
  [[nodiscard]] double misfit_of(auto& posteriors) const;

  ColumnTransform whitening_;
  Matrix loadings_;
  Matrix uncertainty_;
  Index gappy_rows_ = 0;
  Vector detection_limits_;
  SoftEdges edges_;
  bool uses_residuals_ = false;
  WorkerSums<Sums> sums_;

  // Made from the above where the rows are, and never sent.
  std::unique_ptr<Conditioner> conditioner_;
  std::unique_ptr<CompactConditioner> compact_conditioner_;
  std::vector<std::unique_ptr<LatentWorkspace>> workspaces_;
};

}  // namespace lingauss
