#include "routines.h"

#include <R_ext/Visibility.h>

// NOLINTNEXTLINE(readability-identifier-naming): R looks for this name.
extern "C" attribute_visible void R_init_lingauss(DllInfo* library) {
  using namespace lingauss::r;
  Routines routines;
  for (const auto add :
       {add_estimators, add_metrics, add_models, add_schemas, add_tables, add_validation, add_verification})
    add(routines);
  std::move(routines).register_with(library);
}
