#include "lingauss/explanation.h"

#include <limits>

#include "base/checks.h"
#include "linalg/decompositions.h"
#include "linalg/products.h"
#include "verifier/scoring/distances.h"
#include "verifier/scoring/row_screen.h"
#include "verifier/scoring/sets.h"

namespace lingauss {
namespace {

constexpr double kNotKnown = std::numeric_limits<double>::quiet_NaN();

/// One of the population's distributions, or the model's own.
DistanceDistribution reference_for(const Verifier& verifier, DistanceDistribution Population::* which,
                                   Warnings* warnings) {
  const Population* population = verifier.chain().population.get();
  DistanceDistribution reference = population ? population->*which : DistanceDistribution();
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

double homogeneity(const Verifier& verifier, Rows rows, const Execution& execution, Warnings* warnings) {
  const Distance scatter = scatter_distance(verifier, rows.to_matrix(), execution);
  if (scatter.freedom < kLeastFreedom) return kNotKnown;
  return reference_for(verifier, &Population::pairs, warnings).p_value(scatter);
}

SideChecks check_side(const char* role, double homogeneity, const Vector& p_values) {
  Index least = 0;
  // Bonferroni's rule keeps a large set from being flagged for its size.
  const double of_any = p_values.minCoeff(&least) * static_cast<double>(p_values.size());
  SideChecks checks{.is_mixed = homogeneity < SideChecks::kLevel, .is_atypical = of_any < SideChecks::kLevel};
  if (checks.is_mixed) {
    checks.cautions.push_back(message("The ", role,
                                      " samples differ more than samples of one source usually do. If they "
                                      "may have several sources, compare them one by one."));
  }
  if (checks.is_atypical) {
    checks.cautions.push_back(message("Among the ", role, " samples, ", mention::row(least),
                                      " is unlike nearly all that the model learned from. Check its values, "
                                      "and that the model suits this kind of material."));
  }
  return checks;
}

double score_of(const Sets& enroll, const Sets& test) {
  const Trial only{0, 0};
  return score_trials(enroll, test, {&only, 1}, kSerial)[0];
}

}  // namespace

Vector typicality(const Verifier& verifier, Rows rows, const Execution& execution, Warnings* warnings) {
  const std::vector<Distance> distances =
      row_distances(verifier, at_training_length(verifier, rows, execution).rows(), execution);
  const DistanceDistribution reference = reference_for(verifier, &Population::rows, warnings);
  Vector p_values(rows.rows());
  for (Index i = 0; i < rows.rows(); ++i) p_values[i] = reference.p_value(distances[i]);
  return p_values;
}

Explanation explain(const Verifier& verifier, const SampleSet& enroll, const SampleSet& test,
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
  result.enroll_homogeneity = homogeneity(verifier, first.rows(), execution, warnings);
  result.test_homogeneity = homogeneity(verifier, second.rows(), execution, warnings);
  result.enroll_p_values = typicality(verifier, enroll.rows, execution, warnings);
  result.test_p_values = typicality(verifier, test.rows, execution, warnings);
  result.enroll_checks = check_side("known", result.enroll_homogeneity, result.enroll_p_values);
  result.test_checks = check_side("questioned", result.test_homogeneity, result.test_p_values);
  return result;
}

}  // namespace lingauss
