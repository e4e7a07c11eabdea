#include "base/message.h"
#include "lingauss/explanation.h"
#include "lingauss/scoring.h"
#include "models.h"
#include "routines.h"

namespace lingauss::r {
namespace {

Verifier verifier_from(SEXP handle, SEXP bounded) {
  const Verifier verifier = file_from(handle).verifier();
  return cpp11::as_cpp<bool>(bounded) ? verifier.bounded() : verifier;
}

/// From `list(name, values, sets, sessions, counts)`.
Sets sets_from(const Verifier& verifier, SEXP side, const Execution& execution, Warnings& warnings) {
  const cpp11::list given(side);
  const auto name = cpp11::as_cpp<std::string>(given["name"]);
  SetBuilder sets(verifier, Precision::float64);
  try {
    sets.add(matrix_from(given["values"]), indices_from(given["sets"]), indices_from(given["sessions"]),
             indices_from(given["counts"]), execution, &warnings);
  } catch (const InvalidInput& error) {
    throw InvalidInput(message(name, ": ", error.message()));
  }
  warnings.name_table(name);
  return std::move(sets).finish(execution);
}

cpp11::sexp score_all(SEXP handle, SEXP enroll, SEXP test, SEXP cohort, SEXP nearest, SEXP bounded,
                      SEXP threads) {
  const Verifier verifier = verifier_from(handle, bounded);
  const Execution execution = execution_from(threads);
  Warnings warnings;
  Sets first = sets_from(verifier, enroll, execution, warnings);
  Sets second = sets_from(verifier, test, execution, warnings);
  if (!Rf_isNull(cohort)) {
    const Sets members = sets_from(verifier, cohort, execution, warnings);
    for (Sets* side : {&first, &second})
      side->normalize_against(members, cpp11::as_cpp<int>(nearest), execution);
  }
  warn_of(warnings.messages());
  require_score_matrix(first.size(), second.size(), 2 * sizeof(double));  // R gets a copy, in its own order.
  return to_r(score_matrix(first, second, execution));
}

cpp11::sexp score_each(SEXP handle, SEXP first, SEXP second, SEXP bounded, SEXP threads) {
  Warnings warnings;
  const Vector scores = score_pairs(verifier_from(handle, bounded), matrix_from(first), matrix_from(second),
                                    execution_from(threads), &warnings);
  warn_of(warnings.messages());
  return to_r(scores);
}

cpp11::sexp explanation_to_r(const Explanation& found) {
  std::vector<std::string> cautions;
  for (const SideChecks* checks : {&found.enroll_checks, &found.test_checks}) {
    for (const Message& caution : checks->cautions) cautions.push_back(worded(caution));
  }
  std::vector<cpp11::sexp> groups(found.groups.size());
  std::ranges::transform(found.groups, groups.begin(), explanation_to_r);
  return Fields{"score"_nm = to_r(found.score),
                "bounded_score"_nm = to_r(found.bounded_score.value_or(NA_REAL)),
                "raw_score"_nm = to_r(found.raw_score),
                "similarity"_nm = to_r(found.similarity),
                "typicality"_nm = to_r(found.typicality),
                "contributions"_nm = to_r(found.contributions),
                "enroll_homogeneity"_nm = to_r(found.enroll_homogeneity),
                "test_homogeneity"_nm = to_r(found.test_homogeneity),
                "enroll_p_values"_nm = to_r(found.enroll_p_values),
                "test_p_values"_nm = to_r(found.test_p_values),
                "cautions"_nm = cautions,
                "rows"_nm = to_r(found.rows),
                "groups"_nm = list_of(groups)}
      .list();
}

cpp11::sexp explain_score(SEXP handle, SEXP enroll, SEXP enroll_sessions, SEXP test, SEXP test_sessions,
                          SEXP threads) {
  Warnings warnings;
  const Explanation found =
      explain(file_from(handle).verifier(), {matrix_from(enroll), indices_from(enroll_sessions)},
              {matrix_from(test), indices_from(test_sessions)}, execution_from(threads), &warnings);
  warn_of(warnings.messages());
  return explanation_to_r(found);
}

cpp11::sexp row_typicality(SEXP handle, SEXP rows, SEXP threads) {
  Warnings warnings;
  const Vector p_values =
      typicality(file_from(handle).verifier(), matrix_from(rows), execution_from(threads), &warnings);
  warn_of(warnings.messages());
  return to_r(p_values);
}

cpp11::sexp row_coordinates(SEXP handle, SEXP rows, SEXP threads) {
  return to_r(file_from(handle).verifier().transform(matrix_from(rows), execution_from(threads)));
}

cpp11::sexp sample_identities(SEXP handle, SEXP identities, SEXP per_identity, SEXP seed) {
  const JointBayesian::Samples drawn =
      std::get<JointBayesian>(file_from(handle).model)
          .sample(cpp11::as_cpp<int>(identities), cpp11::as_cpp<int>(per_identity), cpp11::as_cpp<int>(seed));
  return Fields{"values"_nm = to_r(drawn.rows), "labels"_nm = to_r(drawn.labels)}.list();
}

}  // namespace

void describe(const JointBayesian& model, Fields& fields) {
  fields.add({"mean"_nm = to_r(model.parameters().mean),
              "between_covariance"_nm = to_r(model.between_covariance()),
              "within_covariance"_nm = to_r(model.within_covariance()),
              "between_variances"_nm = to_r(model.parameters().between_variances)});
}

void describe(const Verifier& model, Fields& fields) {
  const Verifier::Chain& chain = model.chain();
  const ScoreCalibration::Parameters& calibration = chain.calibration.parameters();
  fields.add({"between_variances"_nm = to_r(chain.model.parameters().between_variances),
              "calibration"_nm = std::vector{calibration.line.slope, calibration.line.offset},
              "session_correlation"_nm = chain.session_correlation});
  if (const auto& bounds = calibration.bounds)
    fields.add({"bounds"_nm = std::vector{bounds->low, bounds->high}});
}

void describe(const Selection& selection, const Verifier& model, Fields& fields) {
  Fields choices;
  for (const auto& [name, value] : chosen_options(selection.choices)) choices.add(name, option_to_r(value));
  const HeldOutFigures figures = model.chain().held_out.value_or(
      HeldOutFigures{.eer = NA_REAL, .min_cllr = NA_REAL, .cosine_eer = NA_REAL});
  const std::optional<TrialFigures>& trials = model.calibration().parameters().validation;
  fields.add("selection",
             Fields{"choices"_nm = choices.list(), "eer"_nm = to_r(figures.eer),
                    "cllr"_nm = to_r(trials && trials->identities > 0 ? trials->cllr : NA_REAL),
                    "min_cllr"_nm = to_r(figures.min_cllr), "cosine_eer"_nm = to_r(figures.cosine_eer),
                    "n_held_out_identities"_nm = to_r(static_cast<double>(figures.identities)),
                    "n_outliers"_nm = to_r(static_cast<double>(selection.outliers)),
                    "n_suspects"_nm = to_r(static_cast<double>(selection.suspect_count))}
                 .list());
  // A model from a file knows only their number.
  if (std::ssize(selection.suspects) < selection.suspect_count) return;
  std::vector<Index> rows(selection.suspects.size());
  std::ranges::transform(selection.suspects, rows.begin(), &SuspectRow::row);
  fields.add("suspect_rows", to_r(rows));
}

void add_verification(Routines& routines) {
  routines.add<score_all>("score_matrix");
  routines.add<score_each>("score_pairs");
  routines.add<explain_score>("explain");
  routines.add<row_typicality>("typicality");
  routines.add<row_coordinates>("coordinates");
  routines.add<sample_identities>("sample_identities");
}

}  // namespace lingauss::r
