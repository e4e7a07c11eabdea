#pragma once

#include <optional>
#include <span>
#include <vector>

#include "lingauss/verifier.h"
#include "lingauss/warnings.h"

// Whether a ratio can be relied on, and why it is what it is. A row's p-value is measured against identities
// that were held out in training. A verifier that has no record of any uses its own Gaussians, and warns of
// that.

namespace lingauss {

/// For each row, the share of the population's rows that lie further from its centre. A row with nothing
/// observed gets 1.
Vector typicality(const Verifier& verifier, Rows rows, const Execution& execution = {},
                  Warnings* warnings = nullptr);

/// The samples on one side of a comparison.
struct SampleSet {
  Rows rows;
  /// Each row's recording session, as any integers. Empty makes them all one.
  std::span<const Index> sessions = {};
};

/// Whether the samples on one side give cause not to rely on the ratio.
struct SideChecks {
  /// A check fails under this p-value, so each fails about one sound set in a hundred, or fewer.
  static constexpr double kLevel = 0.01;

  /// They differ more than one source's do.
  bool is_mixed = false;
  /// One of them is unlike the population.
  bool is_atypical = false;
  /// What to say of each check that failed.
  std::vector<Message> cautions = {};
};

/// Scores and their parts are natural logarithms.
struct Explanation {
  double score = 0;
  /// Empty if the verifier has no bounds.
  std::optional<double> bounded_score = std::nullopt;
  /// Before calibration. It is `similarity` less `typicality`.
  double raw_score = 0;
  /// How likely the test set is if it has the enrolment's source, and if it has one drawn from the
  /// population. Each is relative to the source that would fit it best, so it is at most 0 and depends on no
  /// unit.
  double similarity = 0;
  double typicality = 0;
  /// For each column, the score less the score without that column. NaN if the verifier takes no gaps.
  Vector contributions = {};
  /// At most this share of the sets with one source have rows whose ratios speak so much against that. NaN
  /// for a single row.
  double enroll_homogeneity = 0;
  double test_homogeneity = 0;
  /// `typicality` of each row.
  Vector enroll_p_values = {};
  Vector test_p_values = {};
  SideChecks enroll_checks = {};
  SideChecks test_checks = {};
  /// The positions of the test rows that these figures are of.
  std::vector<Index> rows = {};
  /// The test rows split into sources, each against the whole enrolment. There is one unless they are mixed,
  /// and then these are the ratios to report. A group has no groups of its own.
  std::vector<Explanation> groups = {};
};

Explanation explain(const Verifier& verifier, const SampleSet& enroll, const SampleSet& test,
                    const Execution& execution = {}, Warnings* warnings = nullptr);

}  // namespace lingauss
