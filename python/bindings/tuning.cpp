#include "lingauss/tuning.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/variant.h>

#include "bindings.h"
#include "lingauss/estimators.h"

namespace lingauss {

void bind_tuning(nb::module_& module) {
  nb::class_<SuspectRow>(module, "SuspectRow")
      .def_ro("row", &SuspectRow::row)
      .def_ro("label", &SuspectRow::label)
      .def_ro("likeliest", &SuspectRow::likeliest);
  nb::class_<Selection>(module, "Selection")
      .def_prop_ro("choices", [](const Selection& self) { return chosen_options(self.choices); })
      .def_ro("outliers", &Selection::outliers)
      .def_ro("suspect_count", &Selection::suspect_count)
      .def_prop_ro("suspects", [](const Selection& self) { return self.suspects; });
}

}  // namespace lingauss
