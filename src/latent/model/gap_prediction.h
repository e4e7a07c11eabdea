#pragma once

#include "latent/e_step/compact_conditioning.h"
#include "latent/e_step/conditioning.h"
#include "lingauss/low_rank_gaussian.h"
#include "math/truncated_normal.h"

namespace lingauss {

/// The distributions of a row's gaps given the rest of it, in the data's units. Each thread has its own.
class GapPrediction {
 public:
  /// Without deviations, an ordinary gap's is left at 0, and the posteriors need have no covariances.
  GapPrediction(const LowRankGaussian& model, bool with_deviations)
      : model_(&model), with_deviations_(with_deviations) {}

  /// Turns to row i of a tile.
  void set_row(const LatentPosteriors& posteriors, const Cells& tile, Index i, Index first_row);
  void set_row(const CompactPosteriors& posteriors, const Cells& tile, Index i, Index first_row);

  /// The columns in which a dense row has a gap.
  const std::vector<Index>& find_gaps(const Rows& tile, Index i);
  [[nodiscard]] const std::vector<CensoredCell>& censored() const { return censored_; }

  /// For these of the row's gaps.
  const std::vector<TruncatedNormal>& predict(const std::vector<Index>& columns);
  /// What each of those deviations was multiplied by, for the model's `deviation_scale`.
  [[nodiscard]] const Vector& widenings() const { return widenings_; }

  /// The noise variance of these columns. Uncertain loadings add tr(cov([w; m]) E[uu']) to it, for u = [z; 1]
  /// with this mean and z with this packed covariance, if any.
  [[nodiscard]] Vector noise_of(const std::vector<Index>& columns, const double* mean,
                                const double* covariance) const;

 private:
  [[nodiscard]] double widening(Index j, double variance) const;
  void apply_limits(const std::vector<Index>& columns);

  const LowRankGaussian* model_;
  bool with_deviations_;
  /// Of [z; 1], and of z.
  const double* mean_ = nullptr;
  const double* covariance_ = nullptr;
  std::vector<CensoredCell> censored_;
  /// For each of those, or null in a constant column.
  std::vector<const CensoredCells::Site*> sites_;
  std::vector<Index> gaps_;
  std::vector<TruncatedNormal> predicted_;
  Vector widenings_;
};

}  // namespace lingauss
