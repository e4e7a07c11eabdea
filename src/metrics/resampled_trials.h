#pragma once

#include <array>

#include "lingauss/validation.h"

// Owen's pigeonhole bootstrap. The sources are drawn with replacement. A trial between two of them then
// counts for the product of the times that each was drawn, and a trial within one source as often as that
// source.
//
// So a resample only reweights the trials, which are sorted once. Their weights are summed in bins of scores,
// for many resamples at a time.

namespace lingauss {

class ResampledTrials {
 public:
  /// One source's draws then fill two cache lines.
  static constexpr Index kBatch = 32;
  using Sums = std::array<double, kBatch>;

  /// The weights of one class in each resample of a batch.
  struct ClassSums {
    std::vector<Sums> bins;
    /// Of the logistic loss, in nats.
    Sums loss{};
  };

  /// The bins end at each of `thresholds`, and elsewhere as the ROC needs.
  ResampledTrials(std::span<const double> scores, std::span<const bool> is_target,
                  const Eigen::Ref<const TrialSides>& sources, std::span<const double> thresholds);

  /// The targets', then the non-targets'. With `keeps_first`, the first resample is the trials as they are.
  [[nodiscard]] std::array<ClassSums, 2> draw_batch(std::uint64_t seed, bool keeps_first) const;

  /// Of one of the thresholds.
  [[nodiscard]] Index bins_below(double threshold) const;
  /// How many sources take part in the targets, and in the non-targets.
  [[nodiscard]] std::array<Index, 2> sources_by_class() const;
  [[nodiscard]] bool are_separated() const { return classes_[0].front().score > classes_[1].back().score; }
  /// Then it is infinite in the population too, whichever trials a resample holds.
  [[nodiscard]] bool is_cllr_infinite() const { return is_cllr_infinite_; }

 private:
  struct ScoredTrial {
    double score;
    /// The second is `sources_` where both sides have one source.
    std::array<std::int32_t, 2> sides;
  };
  /// How many targets and non-targets lie below the end of a bin.
  using Cut = std::array<Index, 2>;

  [[nodiscard]] Cut cut_at(double threshold) const;
  void cut_at_corners();
  [[nodiscard]] ClassSums sum_class(std::size_t which, const MatrixOf<float>& draws) const;

  std::int32_t sources_ = 0;
  /// Each in ascending order of score.
  std::array<std::vector<ScoredTrial>, 2> classes_;
  std::array<std::vector<float>, 2> losses_;
  std::vector<Cut> cuts_;
  bool is_cllr_infinite_ = false;
};

}  // namespace lingauss
