#include "models.h"

#include "routines.h"

namespace lingauss::r {
namespace {

const ModelFile& attach(SEXP handle, ModelFile file) {
  constexpr auto kRelease = [](SEXP dead) {
    delete static_cast<ModelFile*>(R_ExternalPtrAddr(dead));
    R_ClearExternalPtr(dead);
  };
  cpp11::safe[R_RegisterCFinalizerEx](handle, +kRelease, FALSE);
  auto* held = new ModelFile(std::move(file));
  R_SetExternalPtrAddr(handle, held);
  return *held;
}

/// In the encoding of the file system, where cpp11 would give UTF-8.
std::filesystem::path path_from(SEXP path) { return cpp11::safe[Rf_translateChar](STRING_ELT(path, 0)); }

cpp11::sexp load_file(SEXP path) { return to_r(ModelFile::load(path_from(path))); }

cpp11::sexp save_file(SEXP handle, SEXP path) {
  file_from(handle).save(path_from(path));
  return R_NilValue;
}

}  // namespace

const ModelFile& file_from(SEXP handle) {
  if (TYPEOF(handle) != EXTPTRSXP || TYPEOF(R_ExternalPtrProtected(handle)) != RAWSXP) {
    throw std::invalid_argument("the model has lost its handle. Keep one with saveRDS() or save_model()");
  }
  if (const void* address = R_ExternalPtrAddr(handle)) return *static_cast<const ModelFile*>(address);
  SEXP bytes = R_ExternalPtrProtected(handle);
  return attach(handle, ModelFile::deserialize({reinterpret_cast<const char*>(RAW(bytes)),
                                                static_cast<std::size_t>(Rf_xlength(bytes))}));
}

cpp11::sexp to_r(ModelFile file) {
  const FitSummary& summary = file.summary;
  std::vector<std::string> warnings;  // saveRDS() stores them.
  for (const Message& warning : summary.warnings) warnings.push_back(worded(warning.without_examples()));
  Fields fields{"estimator"_nm = std::string(file.estimator()),
                "columns"_nm = file.columns,
                "options"_nm = file.options,
                "schema"_nm = file.schema.to_json(),
                "n_rows"_nm = to_r(static_cast<double>(summary.rows)),
                "n_identities"_nm = to_r(static_cast<double>(summary.identities)),
                "n_iter"_nm = summary.iterations,
                "converged"_nm = summary.converged,
                "log_likelihood"_nm = to_r(summary.log_likelihood),
                "log_likelihood_history"_nm = to_r(summary.log_likelihood_history),
                "warnings"_nm = warnings};
  std::visit(
      [&](const auto& model) {
        fields.add({"n_columns"_nm = static_cast<int>(model.columns())});
        if constexpr (requires { describe(model, fields); }) describe(model, fields);
      },
      file.model);
  if (file.selection) describe(*file.selection, file.verifier(), fields);

  const std::string serialized = file.serialize();
  const cpp11::sexp bytes = cpp11::safe[Rf_allocVector](RAWSXP, std::ssize(serialized));
  std::ranges::copy(serialized, RAW(bytes));
  const cpp11::sexp handle = cpp11::safe[R_MakeExternalPtr](nullptr, R_NilValue, bytes);
  attach(handle, std::move(file));
  fields.add("handle", handle);
  return fields.list();
}

void add_models(Routines& routines) {
  routines.add<load_file>("load");
  routines.add<save_file>("save");
}

}  // namespace lingauss::r
