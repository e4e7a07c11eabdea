#include "lingauss/explanation.h"

#include <limits>
#include <numeric>

#include "base/checks.h"
#include "identity/sets/gap_patterns.h"
#include "linalg/decompositions.h"
#include "linalg/products.h"
#include "verifier/scoring/distances.h"
#include "verifier/scoring/one_source.h"
#include "verifier/scoring/row_screen.h"
#include "verifier/scoring/sets.h"

namespace lingauss {
namespace {

constexpr double kNotKnown = std::numeric_limits<double>::quiet_NaN();

/// The population's distribution of distances, or the model's own.
DistanceDistribution reference_for(const Verifier& verifier, Warnings* warnings) {
  const Population* population = verifier.chain().population.get();
  DistanceDistribution reference = population ? population->rows : DistanceDistribution();
  if (warnings && !reference.is_observed()) {
    warnings->add(
        "This model has no record of held-out rows, so its p-values come from its own Gaussians. Real data "
        "has "
        "longer tails, and they will call too many rows atypical. A verifier that is fitted anew keeps that "
        "record.");
  }
  return reference;
}

/// One set for each of the `copies` of a side's rows that follow each other in `rows`.
Sets sets_of_copies(const Verifier& verifier, const SampleSet& side, Rows rows, Index copies,
                    const Execution& execution, Warnings* warnings = nullptr) {
  std::vector<Index> numbers(rows.rows());
  for (Index i = 0; i < rows.rows(); ++i) numbers[i] = i / side.rows.rows();
  std::vector<Index> sessions;
  for (Index copy = 0; copy < copies; ++copy)
    sessions.insert(sessions.end(), side.sessions.begin(), side.sessions.end());
  SetBuilder sets(verifier, Precision::float64);
  sets.add(rows, numbers, sessions, {}, execution, warnings);
  return std::move(sets).finish(execution);
}

Sets whole_set(const Verifier& verifier, const SampleSet& side, const std::string& name,
               const Execution& execution, Warnings* warnings = nullptr) {
  const Index size = side.rows.rows();
  if (size == 0) fail(name, " has no rows");
  if (!side.sessions.empty() && std::ssize(side.sessions) != size)
    fail(name, ": there are ", size, " rows but ", side.sessions.size(), " sessions");
  try {
    Sets set = sets_of_copies(verifier, side, side.rows, 1, execution, warnings);
    if (warnings) warnings->name_table(name);
    return set;
  } catch (const InvalidRow& error) {
    fail(error.message().in_table(name));
  }
}

/// The side without each of these columns in turn.
Sets sets_without(const Verifier& verifier, const SampleSet& side, Index first, Index count,
                  const Execution& execution) {
  const Index size = side.rows.rows();
  Matrix copies = side.rows.to_matrix().replicate(count, 1);
  for (Index k = 0; k < count; ++k) copies.col(first + k).segment(k * size, size).setConstant(kNotKnown);
  return sets_of_copies(verifier, side, copies, count, execution);
}

Vector scores_without_each_column(const Verifier& verifier, const SampleSet& enroll, const SampleSet& test,
                                  const Execution& execution) {
  constexpr Index kRowsInTask = 32;
  const Index columns = verifier.columns();
  Vector scores = Vector::Constant(columns, kNotKnown);
  if (!takes_gaps(verifier)) return scores;
  const Index tile = tile_count(kRowsInTask, std::max(enroll.rows.rows(), test.rows.rows()));
  for_each_tile(execution, columns, tile, [&](Index first, Index count, int worker) {
    const Execution own{1, [&](const Progress& /*progress*/) {
                          if (worker == 0) poll(execution, {"Leaving out columns", first, columns});
                          return true;
                        }};
    std::vector<Trial> trials(count);
    for (Index k = 0; k < count; ++k) trials[k] = {k, k};
    scores.segment(first, count) = score_trials(sets_without(verifier, enroll, first, count, own),
                                                sets_without(verifier, test, first, count, own), trials, own);
  });
  return scores;
}

/// The most that any one identity h gives for h's - h'P h / 2, which is s'P^+ s / 2. The evidence L is the
/// logarithm of the same quantity's exponential, averaged over the population.
double best_fit(const SetSums& sets) {
  const Information& information = sets.information(0);
  if (information.count == 0) return 0;
  const Vector sum = std::get<Matrix>(sets.sums()).row(0).transpose();
  if (information.missing.empty() || sum.size() == 0) return sum.squaredNorm() / (2 * information.count);
  const Matrix missing = information.stacked_missing(sum.size());
  const auto [values, vectors] =
      symmetric_eigen(information.count * Matrix::Identity(sum.size(), sum.size()) - gram(missing));
  constexpr double kRounding = 1e-9;
  const Vector along = multiply_vector(vectors.transpose(), sum);
  return (values.array() > kRounding * information.count)
             .select(along.array().square() / values.array(), 0)
             .sum() /
         2;
}

/// A verifier of release 0.2.0 stores the distances within its held-out identities, and tests a set's scatter
/// against those.
double homogeneity(const Verifier& verifier, Rows rows, const OneSourceTest& test,
                   const Execution& execution) {
  const Population* population = verifier.chain().population.get();
  if (!population || !population->pairs.is_observed()) return test.p_value();
  const Distance scatter =
      scatter_distance(verifier, at_training_length(verifier, rows, execution).rows().to_matrix(), execution);
  return scatter.freedom < kLeastFreedom ? kNotKnown : population->pairs.p_value(scatter);
}

double homogeneity(const Verifier& verifier, Rows rows, const Execution& execution) {
  return homogeneity(verifier, rows, OneSourceTest(verifier, rows, execution), execution);
}

/// `rows` has the position that each of the side's rows has among all the given ones.
SideChecks check_side(const char* role, double homogeneity, const Vector& p_values,
                      std::span<const Index> rows, std::size_t groups = 1) {
  Index least = 0;
  // Bonferroni's rule keeps a large set from being flagged for its size.
  const double of_any = p_values.minCoeff(&least) * static_cast<double>(p_values.size());
  SideChecks checks{.is_mixed = homogeneity < SideChecks::kLevel, .is_atypical = of_any < SideChecks::kLevel};
  if (checks.is_mixed) {
    checks.cautions.push_back(message(
        "The ", role, " samples differ more than samples of one source usually do. ",
        groups > 1
            ? text("They were split into ", groups,
                   " groups, and each was compared. Report the groups' ratios, and not that of all the "
                   "samples together.")
            : "If they may have several sources, compare them one by one."));
  }
  if (checks.is_atypical) {
    checks.cautions.push_back(message("Among the ", role, " samples, ", mention::row(rows[least]),
                                      " is unlike nearly all that the model learned from. Check its values, "
                                      "and that the model suits this kind of material."));
  }
  return checks;
}

double score_of(const Sets& enroll, const Sets& test) {
  const Trial only{0, 0};
  return score_trials(enroll, test, {&only, 1}, kSerial)[0];
}

/// The ratio and its parts, without the checks.
Explanation explain_ratio(const Verifier& verifier, const SampleSet& enroll, const SampleSet& test,
                          const Execution& execution, Warnings* warnings) {
  const Sets known = whole_set(verifier, enroll, "enroll", execution, warnings);
  const Sets found = whole_set(verifier, test, "test", execution, warnings);
  Explanation result{.score = score_of(known, found)};
  if (const std::optional<Bounds>& bounds = verifier.calibration().parameters().bounds)
    result.bounded_score = std::clamp(result.score, bounds->low, bounds->high);

  const Verifier raw = verifier.with_calibration({});
  result.raw_score =
      score_of(whole_set(raw, enroll, "enroll", execution), whole_set(raw, test, "test", execution));
  result.typicality = found.state().sets.evidence(0) - best_fit(found.state().sets);
  result.similarity = result.raw_score + result.typicality;

  const ScreenedRows first = at_training_length(verifier, enroll.rows, execution);
  const ScreenedRows second = at_training_length(verifier, test.rows, execution);
  result.contributions =
      result.score - scores_without_each_column(verifier, {.rows = first.rows(), .sessions = enroll.sessions},
                                                {.rows = second.rows(), .sessions = test.sessions}, execution)
                         .array();
  return result;
}

std::vector<Index> all_positions(Rows rows) {
  std::vector<Index> positions(rows.rows());
  std::iota(positions.begin(), positions.end(), 0);
  return positions;
}

}  // namespace

Vector typicality(const Verifier& verifier, Rows rows, const Execution& execution, Warnings* warnings) {
  const std::vector<Distance> distances =
      row_distances(verifier, at_training_length(verifier, rows, execution).rows(), execution);
  const DistanceDistribution reference = reference_for(verifier, warnings);
  Vector p_values(rows.rows());
  for (Index i = 0; i < rows.rows(); ++i) p_values[i] = reference.p_value(distances[i]);
  return p_values;
}

Explanation explain(const Verifier& verifier, const SampleSet& enroll, const SampleSet& test,
                    const Execution& execution, Warnings* warnings) {
  Explanation whole = explain_ratio(verifier, enroll, test, execution, warnings);
  whole.enroll_homogeneity = homogeneity(verifier, enroll.rows, execution);
  whole.enroll_p_values = typicality(verifier, enroll.rows, execution, warnings);
  whole.enroll_checks =
      check_side("known", whole.enroll_homogeneity, whole.enroll_p_values, all_positions(enroll.rows));

  const OneSourceTest questioned(verifier, test.rows, execution);
  whole.rows = all_positions(test.rows);
  whole.test_homogeneity = homogeneity(verifier, test.rows, questioned, execution);
  const std::vector<std::vector<Index>> groups = whole.test_homogeneity < SideChecks::kLevel
                                                     ? questioned.groups(SideChecks::kLevel)
                                                     : std::vector(1, whole.rows);
  whole.test_p_values = typicality(verifier, test.rows, execution, warnings);
  whole.test_checks =
      check_side("questioned", whole.test_homogeneity, whole.test_p_values, whole.rows, groups.size());
  if (groups.size() == 1) {
    Explanation only = whole;
    whole.groups.push_back(std::move(only));
    return whole;
  }
  for (const std::vector<Index>& rows : groups) {
    const Matrix values = gather_rows(test.rows, rows);
    std::vector<Index> sessions(test.sessions.empty() ? 0 : rows.size());
    for (std::size_t i = 0; i < sessions.size(); ++i) sessions[i] = test.sessions[rows[i]];
    Explanation& group = whole.groups.emplace_back(
        explain_ratio(verifier, enroll, {.rows = values, .sessions = sessions}, execution, nullptr));
    group.enroll_homogeneity = whole.enroll_homogeneity;
    group.enroll_p_values = whole.enroll_p_values;
    group.enroll_checks = whole.enroll_checks;
    group.rows = rows;
    group.test_homogeneity = homogeneity(verifier, values, execution);
    group.test_p_values = whole.test_p_values(rows);
    group.test_checks = check_side("questioned", group.test_homogeneity, group.test_p_values, rows);
  }
  return whole;
}

}  // namespace lingauss
