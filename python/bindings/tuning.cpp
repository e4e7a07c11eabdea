#include "lingauss/tuning.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/variant.h>

#include "bindings.h"
#include "lingauss/estimators.h"

namespace lingauss {

void bind_tuning(nb::module_& module) {
  nb::class_<Selection>(module, "Selection")
      .def_prop_ro("choices", [](const Selection& self) { return chosen_options(self.choices); })
      .def_ro("held_out_identities", &Selection::held_out_identities)
      .def_ro("wild_rows", &Selection::wild_rows)
      .def_ro("eer", &Selection::eer)
      .def_ro("cllr", &Selection::cllr)
      .def_ro("min_cllr", &Selection::min_cllr)
      .def_ro("cosine_eer", &Selection::cosine_eer);
}

}  // namespace lingauss
