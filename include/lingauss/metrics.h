#pragma once

#include <span>
#include <string>
#include <vector>

#include "lingauss/matrix.h"

namespace lingauss {

/// The application that a detection cost stands for.
struct CostModel {
  double p_target = 0.01;
  double miss_cost = 1;
  double false_alarm_cost = 1;
};

/// The error rates of scored trials. A trial is accepted when its score is at least the threshold, so tied
/// scores move together. A score may be infinite, but not NaN.
class Evaluation {
 public:
  struct Roc {
    Vector thresholds;
    Vector miss;
    Vector false_alarm;
  };

  /// Empirical cross-entropy in bits, at each prior.
  struct CrossEntropy {
    Vector actual;
    Vector recalibrated;  ///< After the best monotone map of the scores.
    Vector neutral;       ///< Of a system that always scores 0.
  };

  Evaluation(std::span<const double> scores, std::span<const bool> is_target, const CostModel& costs = {});
  Evaluation(std::vector<double> targets, std::vector<double> nontargets, const CostModel& costs = {});

  [[nodiscard]] Index targets() const { return std::ssize(targets_); }
  [[nodiscard]] Index nontargets() const { return std::ssize(nontargets_); }
  [[nodiscard]] const CostModel& costs() const { return costs_; }
  /// In ascending order.
  [[nodiscard]] std::span<const double> target_scores() const { return targets_; }
  [[nodiscard]] std::span<const double> nontarget_scores() const { return nontargets_; }

  /// A sentence on scores that run the wrong way, as distances do, and one on those that make Cllr infinite.
  [[nodiscard]] std::vector<std::string> warnings() const;
  /// Whether most targets lie below most non-targets, as distances do.
  [[nodiscard]] bool is_reversed() const;

  /// A fraction: where the ROC's convex hull has as many misses as false alarms.
  [[nodiscard]] double eer() const;
  /// The normalised detection cost at the best threshold, and at the one that Bayes' rule gives.
  [[nodiscard]] double min_dcf() const;
  [[nodiscard]] double actual_dcf() const;
  /// In bits. 1 is what a system that always scores 0 gets.
  [[nodiscard]] double cllr() const;
  [[nodiscard]] double min_cllr() const;

  // These refuse a rate that the non-target trials are too few to measure.
  /// The lowest threshold whose false-accept rate is at most `rate`.
  [[nodiscard]] double threshold_at_far(double rate) const;
  [[nodiscard]] double tar_at_far(double rate) const;

  /// A point for each distinct score, and a last one that rejects all.
  [[nodiscard]] Roc roc() const;
  [[nodiscard]] CrossEntropy cross_entropy(const Vector& prior_log_odds) const;

 private:
  /// A run of scores that the best monotone map gives one value: an edge of the convex hull.
  struct Pool {
    double targets;
    double nontargets;
  };

  void prepare();
  template <class Visit>
  void for_each_distinct_score(Visit visit) const;
  [[nodiscard]] double cost(double miss, double false_alarm) const;
  [[nodiscard]] double entropy(double prior_log_odds) const;
  [[nodiscard]] double least_entropy(double prior_log_odds) const;

  std::vector<double> targets_;
  std::vector<double> nontargets_;
  std::vector<Pool> pools_;
  CostModel costs_;
};

/// A score becomes `slope` times itself plus `offset`.
struct Calibration {
  double slope = 1;
  double offset = 0;

  bool operator==(const Calibration&) const = default;
};

/// Class-balanced logistic regression. The slope is positive and finite, even for separated scores.
Calibration fit_calibration(std::span<const double> targets, std::span<const double> nontargets);

/// A sentence if the targets score lower than the others, which no calibration can mend.
std::vector<std::string> calibration_warnings(std::span<const double> scores,
                                              std::span<const bool> is_target);

struct SplitScores {
  std::vector<double> targets;
  std::vector<double> nontargets;
};

/// Refuses scores that are not finite, and trials that lack either class.
SplitScores split_scores(std::span<const double> scores, std::span<const bool> is_target);

}  // namespace lingauss
