#include "lingauss/tuning.h"

#include <nanobind/stl/tuple.h>

#include "bindings.h"

namespace lingauss {

void bind_tuning(nb::module_& module) {
  nb::enum_<Standardization>(module, "Standardization")
      .value("none", Standardization::none)
      .value("scale", Standardization::scale)
      .value("soften", Standardization::soften);
  nb::enum_<BetweenTarget>(module, "BetweenTarget")
      .value("identity", BetweenTarget::identity)
      .value("total", BetweenTarget::total);
  nb::enum_<Compatibility>(module, "Compatibility")
      .value("none", Compatibility::none)
      .value("kaldi", Compatibility::kaldi)
      .value("pyannote", Compatibility::pyannote);

  using Options = VerifierOptions;
  nb::class_<Options>(module, "VerifierOptions")
      .def(nb::init<>())
      .def_rw("components", &Options::components, nb::arg().none())
      .def_rw("standardization", &Options::standardization, nb::arg().none())
      .def_rw("length_norm", &Options::length_norm, nb::arg().none())
      .def_rw("within_shrinkage", &Options::within_shrinkage, nb::arg().none())
      .def_rw("between_shrinkage", &Options::between_shrinkage, nb::arg().none())
      .def_rw("between_target", &Options::between_target, nb::arg().none())
      .def_rw("rescaling", &Options::rescaling, nb::arg().none())
      .def_rw("calibrate", &Options::calibrate)
      .def_rw("compatible_with", &Options::compatible_with)
      .def_rw("seed", &Options::seed)
      .def_rw("tolerance", &Options::tolerance)
      .def_rw("max_iterations", &Options::max_iterations);
  nb::class_<Choices>(module, "Choices")
      .def_ro("components", &Choices::components)
      .def_ro("standardization", &Choices::standardization)
      .def_ro("length_norm", &Choices::length_norm)
      .def_ro("within_shrinkage", &Choices::within_shrinkage)
      .def_ro("between_shrinkage", &Choices::between_shrinkage)
      .def_ro("between_target", &Choices::between_target)
      .def_ro("rescaling", &Choices::rescaling);
  nb::class_<Selection>(module, "Selection")
      .def_ro("choices", &Selection::choices)
      .def_ro("held_out_identities", &Selection::held_out_identities)
      .def_ro("wild_rows", &Selection::wild_rows)
      .def_ro("eer", &Selection::eer)
      .def_ro("cllr", &Selection::cllr)
      .def_ro("min_cllr", &Selection::min_cllr)
      .def_ro("cosine_eer", &Selection::cosine_eer);
  module.def(
      "fit_verifier",
      [](const Dataset& data, const Options& options, const Execution& execution) {
        auto [model, summary, selection] = fit_verifier(data, options, execution);
        return std::tuple(std::move(model), std::move(summary), selection);
      },
      ReleaseGil());
}

}  // namespace lingauss
