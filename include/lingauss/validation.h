#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "lingauss/execution.h"
#include "lingauss/metrics.h"

// What a paper or a validation file gives beside the figures of an `Evaluation`.

namespace lingauss {

/// Throws if the scores run the wrong way by more than chance explains. `higher_is_same` is false where
/// `evaluation` is of distances that were negated.
void require_direction(const Evaluation& evaluation, bool higher_is_same);

/// The shares of the targets below 0 and of the non-targets above it.
struct MisleadingRates {
  double targets = 0;
  double nontargets = 0;
};

MisleadingRates misleading_rates(const Evaluation& evaluation);

struct DetectionCosts {
  double minimum = 0;
  double actual = 0;
};

/// For an application other than the evaluation's own.
DetectionCosts detection_costs(const Evaluation& evaluation, const CostModel& costs);

/// The best monotone map from scores to ratios, by pooling adjacent violators (PAV): the scores from
/// `lowest[i]` to `highest[i]` have the natural-log ratio `ratios[i]`, which is infinite for one class alone.
struct PavMap {
  Vector lowest;
  Vector highest;
  Vector ratios;
};

PavMap pav_map(const Evaluation& evaluation);

/// The numbers, from 0, of the source on each side of each trial.
using TrialSides = Eigen::Matrix<std::int32_t, Eigen::Dynamic, 2, Eigen::RowMajor>;

/// Confidence intervals from resampling sources. Trials that share a source are not independent, so
/// resampling trials would make the intervals several times too narrow.
class SourceBootstrap {
 public:
  enum class Figure : std::uint8_t {
    eer,
    min_dcf,
    act_dcf,
    cllr,
    min_cllr,
    misleading_targets,
    misleading_nontargets
  };

  struct Interval {
    double low = 0;
    double high = 0;
  };

  SourceBootstrap(std::span<const double> scores, std::span<const bool> is_target,
                  const Eigen::Ref<const TrialSides>& sources, const std::vector<CostModel>& costs = {{}},
                  std::uint64_t seed = 0, const Execution& execution = {});

  /// `application` is a position among the costs, and concerns only the two detection costs.
  [[nodiscard]] Interval interval(Figure figure, double level = 0.95, Index application = 0) const;
  /// Sentences on what makes the intervals too narrow.
  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  /// For each application, a row for each resample and a column for each figure. Row 0 is the sample.
  std::vector<Matrix> figures_;
  /// The fewer of the sources in targets and those in non-targets.
  Index sources_ = 0;
  std::vector<std::string> warnings_;
};

/// The error rates of a search, from each probe's best matches.
class Identification {
 public:
  /// A row is a probe, with its best match first and minus infinity for no match. `enrolled` says whose
  /// source is in the gallery; if it is empty, those are the probes with a true match in their row.
  Identification(const Eigen::Ref<const Matrix>& scores, const Eigen::Ref<const MatrixOf<bool>>& is_match,
                 std::span<const bool> enrolled = {});

  [[nodiscard]] Index enrolled_probes() const { return enrolled_probes_; }
  [[nodiscard]] Index unenrolled_probes() const { return std::ssize(false_scores_); }
  /// The matches in a row.
  [[nodiscard]] Index depth() const { return std::ssize(found_by_rank_); }

  /// The share of the enrolled probes whose source is among their first `k` matches.
  [[nodiscard]] double rank(Index k) const;

  // These refuse a rate that the unenrolled probes are too few to measure.
  /// The lowest threshold at which at most the share `rate` of the unenrolled probes get a match.
  [[nodiscard]] double threshold_at_fpir(double rate) const;
  /// The share of the enrolled probes whose first match is true and reaches that threshold.
  [[nodiscard]] double tpir_at_fpir(double rate) const;

 private:
  Index enrolled_probes_ = 0;
  std::vector<Index> found_by_rank_;
  /// In ascending order: of first matches that are true, and of the unenrolled probes' first matches.
  std::vector<double> true_scores_;
  std::vector<double> false_scores_;
};

}  // namespace lingauss
