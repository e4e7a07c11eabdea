#pragma once

#include <unordered_map>

#include "identity/scoring/evidence.h"
#include "identity/scoring/mutual_information.h"
#include "lingauss/calibration.h"

// Both linkages are ratios between weighted sets, so both need only statistics that add.
//
// By likelihood: where a share rho of W is common to the n samples of a set, each is worth
// w = 1 / (1 + (n - 1) rho). Two sets worth m1 and m2 samples score their log-likelihood ratio plus
// log Gamma(m1 + m2) - log Gamma(m1) - log Gamma(m2), the prior odds of a Chinese restaurant process. With
// rho = 0 that is the change in the partition's log posterior, but for the process's concentration.
//
// By average: two rows score (C a).b + t(a) + t(b) and a constant (score_factors.h), where
// t(a) = L(a with itself) / 4 - L(a). So the average over two sets' pairs is the score of their means, w = 1
// / n, plus each set's spread: its mean t, less the t of its mean. With gaps that is exact for single rows,
// and an approximation for larger sets.

namespace lingauss {

/// rho: the best for faces and typing, whose identities have many rows in several conditions. Forensic
/// measurements do best with none.
inline constexpr double kTypicalCorrelation = 0.1;

/// What the merging of two sets is scored by.
struct MergeRule {
  bool is_average = false;
  /// rho, which an average does not use.
  double correlation = 0;
  /// Turns a linkage into log odds.
  Calibration line = {};
  /// The mutual information under which gaps attenuate the line. With 0 they never do.
  double information = 0;
};

struct Cluster {
  SetStatistics total;
  /// For an average: the sum of its rows' t. It is 0 for a single row, whose t is found when it joins others.
  double terms = 0;

  // `LinkageScorer::finish` derives these.
  double weight = 1;
  double spread = 0;
  /// Of the weighted set.
  SetEvidence evidence;

  [[nodiscard]] double size() const { return total.information.count; }
  [[nodiscard]] bool has_gaps() const { return !total.information.missing.empty(); }
  [[nodiscard]] double worth() const { return weight * size(); }
  [[nodiscard]] Information weighted_information() const;
};

/// Makes `scratch` the cluster of one row.
const Cluster& lone_row(const SetSums& rows, Index row, Cluster& scratch);

/// Scores and combines clusters. One serves one thread.
class LinkageScorer {
 public:
  LinkageScorer(const JointBayesian& model, const MergeRule& rule)
      : psi_(scoring_variances(model)), solver_(psi_), rule_(rule) {}

  [[nodiscard]] const MergeRule& rule() const { return rule_; }

  /// That two clusters are one, before the concentration is allowed for.
  double log_odds(const Cluster& first, const Cluster& second);
  /// What the prior adds to the ratio of two clusters that are worth so many samples. It grows with both.
  [[nodiscard]] double prior(double first_worth, double second_worth) const;

  /// After these two, a cluster needs `finish`.
  void add(Cluster& cluster, const Cluster& part);
  void remove_row(Cluster& cluster, const Cluster& row);
  void finish(Cluster& cluster);

  /// The sum of as many complete samples that gives the same estimate of the identity as the weighted set.
  Vector completed_sum(const Cluster& cluster);

 private:
  /// L of `sum_`, for the weighted information of one or two clusters.
  SetEvidence evidence_of(const Cluster& first, const Cluster* second);
  /// t of the weighted set.
  double term_of(const Cluster& cluster);
  double terms_of(const Cluster& cluster) { return cluster.size() == 1 ? term_of(cluster) : cluster.terms; }

  Vector psi_;
  EvidenceSolver solver_;
  MergeRule rule_;
  Vector sum_;
  /// Of complete sets, by their count.
  std::unordered_map<double, EvidenceForm<double>> forms_;
};

}  // namespace lingauss
