#pragma once

#include "convert.h"
#include "lingauss/error.h"

// Its macros alone, without its `using namespace`.
#define CPP11_PARTIAL
#include <cpp11/declarations.hpp>

namespace lingauss::r {

/// The functions that R may call. Each takes and gives R's values, and may throw.
class Routines {
 public:
  template <auto Function>
  void add(const char* name) {
    add<Function>(name, Function);
  }

  void register_with(DllInfo* library) && {
    methods_.push_back({});
    R_registerRoutines(library, nullptr, methods_.data(), nullptr, nullptr);
    R_useDynamicSymbols(library, FALSE);
    R_forceSymbols(library, TRUE);
  }

 private:
  template <auto Function, class... Arguments>
  static SEXP guarded(Arguments... arguments) {
    BEGIN_CPP11
    try {
      return Function(arguments...);
    } catch (const InvalidInput& error) {
      throw std::invalid_argument(worded(error.message()));
    }
    END_CPP11
  }

  template <auto Function, class... Arguments>
  void add(const char* name, cpp11::sexp (* /*signature*/)(Arguments...)) {
    // Through this type, a compiler takes any cast between functions as meant.
    const auto address = reinterpret_cast<void (*)()>(&guarded<Function, Arguments...>);
    methods_.push_back({name, reinterpret_cast<DL_FUNC>(address), sizeof...(Arguments)});
  }

  std::vector<R_CallMethodDef> methods_;
};

void add_estimators(Routines& routines);
void add_metrics(Routines& routines);
void add_models(Routines& routines);
void add_schemas(Routines& routines);
void add_tables(Routines& routines);
void add_validation(Routines& routines);
void add_verification(Routines& routines);

}  // namespace lingauss::r
