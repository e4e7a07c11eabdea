#include "bindings.h"

NB_MODULE(_core, module) {
  using namespace lingauss;
  // Models held by a module's globals outlive the check.
  nb::set_leak_warnings(false);
  load_scipy_blas();
  bind_cells(module);
  bind_core(module);
  bind_schema(module);
  bind_latent(module);
  bind_metrics(module);
  bind_identity(module);
  bind_filling(module);
  bind_tuning(module);
  bind_models(module);
  bind_estimators(module);
  bind_files(module);
  bind_validation(module);
  bind_packed_tables(module);
  bind_clustering(module);
}
