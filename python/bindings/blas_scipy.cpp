#include "bindings.h"
#include "linalg/blas.h"

namespace lingauss {
namespace {

Blas scipy_table;

template <class Routine>
void look_up(const nb::object& routines, const char* name, Routine*& routine) {
  const auto capsule = nb::cast<nb::capsule>(routines[name]);
  // A capsule's name is its routine's C signature.
  if (std::string_view(capsule.name()).find(" int *") == std::string_view::npos) {
    throw nb::import_error("lingauss needs a SciPy whose BLAS takes 32-bit integers");
  }
  routine = reinterpret_cast<Routine*>(capsule.data());
}

}  // namespace

const Blas& blas() { return scipy_table; }

void load_scipy_blas() {
  const nb::object routines = nb::module_::import_("lingauss._bridge.scipy_blas").attr("routines")();
  look_up(routines, "sgemm", scipy_table.sgemm);
  look_up(routines, "dgemm", scipy_table.dgemm);
  look_up(routines, "dsyrk", scipy_table.dsyrk);
  look_up(routines, "dtrsm", scipy_table.dtrsm);
  look_up(routines, "dpotrf", scipy_table.dpotrf);
  look_up(routines, "dsyevd", scipy_table.dsyevd);
  look_up(routines, "dsyevr", scipy_table.dsyevr);
  look_up(routines, "dgeqrf", scipy_table.dgeqrf);
  look_up(routines, "dorgqr", scipy_table.dorgqr);
  look_up(routines, "dpotri", scipy_table.dpotri);
  look_up(routines, "dstedc", scipy_table.dstedc);
}

}  // namespace lingauss
