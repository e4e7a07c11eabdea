#include "lingauss/estimators.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/variant.h>

#include "bindings.h"

namespace lingauss {

void bind_estimators(nb::module_& module) {
  nb::class_<Option> option(module, "Option");
  nb::class_<Option::Numbers>(option, "Numbers")
      .def_ro("least", &Option::Numbers::least)
      .def_ro("most", &Option::Numbers::most)
      .def_ro("whole", &Option::Numbers::whole)
      .def("describe", &Option::Numbers::describe);
  option.def_ro("name", &Option::name)
      .def_ro("help", &Option::help)
      .def_ro("default_value", &Option::default_value)
      .def_ro("words", &Option::words)
      .def_ro("numbers", &Option::numbers)
      .def_ro("takes_columns", &Option::takes_columns)
      .def_ro("takes_one_for_each_column", &Option::takes_one_for_each_column)
      .def_ro("names_a_column", &Option::names_a_column)
      .def("accepts", &Option::accepts, "value"_a.none());

  nb::class_<EstimatorKind>(module, "EstimatorKind")
      .def_ro("name", &EstimatorKind::name)
      .def_ro("short_name", &EstimatorKind::short_name)
      .def_ro("summary", &EstimatorKind::summary)
      .def_ro("needs_labels", &EstimatorKind::needs_labels)
      .def_ro("reads_once", &EstimatorKind::reads_once)
      .def_ro("options", &EstimatorKind::options)
      .def(
          "fit",
          [](const EstimatorKind& self, const Dataset& data, const OptionValues& values,
             std::vector<std::string> columns, std::string options, const Execution& execution,
             std::span<const Index> sessions) {
            ModelFile saved = self.fit(data, values, execution, sessions);
            saved.columns = std::move(columns);
            saved.options = std::move(options);
            return saved;
          },
          "data"_a, "values"_a, "columns"_a, "options"_a, "execution"_a, "sessions"_a.none() = nb::none(),
          ReleaseGil());
  module.def("estimator_kinds", estimator_kinds, nb::rv_policy::copy);
}

}  // namespace lingauss
