#include "base/checks.h"
#include "identity/sets/gap_patterns.h"
#include "lingauss/validation_design.h"
#include "models.h"
#include "routines.h"
#include "tuning/row_numbers.h"

namespace lingauss::r {
namespace {

/// From `list(enroll_size, test_size, folds, seed)`, of which the first two may be NULL.
ValidationOptions validation_options_from(SEXP design) {
  const cpp11::list given(design);
  const auto size = [&](const char* name) {
    return Rf_isNull(given[name]) ? std::nullopt : std::optional<Index>(cpp11::as_cpp<int>(given[name]));
  };
  return {.enroll_size = size("enroll_size"),
          .test_size = size("test_size"),
          .folds = cpp11::as_cpp<int>(given["folds"]),
          .seed = static_cast<std::uint64_t>(cpp11::as_cpp<int>(given["seed"]))};
}

std::vector<Index> entries_at(const std::vector<Index>& all, const std::vector<Index>& rows) {
  std::vector<Index> some(all.empty() ? 0 : rows.size());
  for (std::size_t i = 0; i < some.size(); ++i) some[i] = all[rows[i]];
  return some;
}

cpp11::sexp validate_method(SEXP estimator, SEXP values, SEXP labels, SEXP sessions, SEXP columns,
                            SEXP options, SEXP design_options, SEXP threads) {
  const EstimatorKind& kind = kind_from(estimator);
  const OptionValues given = options_from(kind, options);
  const Execution execution = execution_from(threads);
  const Matrix rows = matrix_from(values);
  const std::vector<Index> sources = indices_from(labels);
  const std::vector<Index> of_rows = indices_from(sessions);
  const ValidationDesign design(rows, sources, of_rows, validation_options_from(design_options));
  std::vector<Verifier> verifiers;
  Warnings warnings;
  for (Index fold = 0; fold < design.folds(); ++fold) {
    const std::vector<Index> training = design.training_rows(fold);
    const Matrix part = gather_rows(rows, training);
    const std::vector<Index> part_labels = entries_at(sources, training);
    const std::vector<Index> part_sessions =
        kind.name == "Verifier" ? entries_at(of_rows, training) : std::vector<Index>();
    Dataset data(part, part_labels);
    data.set_column_names(cpp11::as_cpp<std::vector<std::string>>(columns));
    try {
      const ModelFile file = kind.fit(data, given, execution, part_sessions);
      verifiers.push_back(file.verifier());
      for (const Message& warning : file.summary.warnings)
        warnings.add(message("In fold ", fold + 1, ": ", in_whole(warning, training)));
      if (!file.summary.converged) warnings.add(message("In fold ", fold + 1, ", the fit did not converge."));
    } catch (const InvalidInput& error) {
      fail(in_whole(error.message(), training));
    }
  }
  const ValidationTrials trials = design.score(verifiers, rows, execution, &warnings);
  warn_of(warnings.messages());
  return Fields{"scores"_nm = to_r(trials.scores), "sources"_nm = to_r(Matrix(trials.sources.cast<double>()))}
      .list();
}

}  // namespace

void add_validation(Routines& routines) { routines.add<validate_method>("validate"); }

}  // namespace lingauss::r
