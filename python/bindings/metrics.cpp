#include "lingauss/metrics.h"

#include <nanobind/stl/tuple.h>

#include "bindings.h"

namespace lingauss {

void bind_metrics(nb::module_& module) {
  using Pickled = std::tuple<Vector, Vector, double, double, double>;
  nb::class_<Evaluation>(module, "Evaluation")
      .def_prop_ro("n_targets", &Evaluation::targets)
      .def_prop_ro("n_nontargets", &Evaluation::nontargets)
      .def_prop_ro("p_target", [](const Evaluation& self) { return self.costs().p_target; })
      .def_prop_ro("eer", &Evaluation::eer)
      .def_prop_ro("min_dcf", &Evaluation::min_dcf)
      .def_prop_ro("act_dcf", &Evaluation::actual_dcf)
      .def_prop_ro("cllr", &Evaluation::cllr)
      .def_prop_ro("min_cllr", &Evaluation::min_cllr)
      .def("warnings", &Evaluation::warnings)
      .def("__getstate__",
           [](const Evaluation& self) {
             const auto copy = [](std::span<const double> scores) {
               return Vector(Eigen::Map<const Vector>(scores.data(), std::ssize(scores)));
             };
             const auto [prior, miss_cost, false_alarm_cost] = self.costs();
             return Pickled(copy(self.target_scores()), copy(self.nontarget_scores()), prior, miss_cost,
                            false_alarm_cost);
           })
      .def("__setstate__",
           [](Evaluation* self, const Pickled& state) {
             const auto& [targets, nontargets, prior, miss_cost, false_alarm_cost] = state;
             new (self) Evaluation(std::vector(targets.begin(), targets.end()),
                                   std::vector(nontargets.begin(), nontargets.end()),
                                   {prior, miss_cost, false_alarm_cost});
           })
      .def("tar_at_far", &Evaluation::tar_at_far)
      .def("threshold_at_far", &Evaluation::threshold_at_far)
      .def(
          "roc",
          [](const Evaluation& self) {
            auto [thresholds, miss, false_alarm] = self.roc();
            return std::tuple(std::move(thresholds), std::move(miss), std::move(false_alarm));
          },
          ReleaseGil())
      .def(
          "ece",
          [](const Evaluation& self, const Vector& prior_log_odds) {
            auto [actual, recalibrated, neutral] = self.cross_entropy(prior_log_odds);
            return std::tuple(std::move(actual), std::move(recalibrated), std::move(neutral));
          },
          ReleaseGil());
  module.def("calibration_warnings", calibration_warnings, ReleaseGil());
  module.def(
      "evaluate",
      [](std::span<const double> scores, std::span<const bool> is_target, double p_target, double miss_cost,
         double false_alarm_cost) {
        return Evaluation(scores, is_target, {p_target, miss_cost, false_alarm_cost});
      },
      "scores"_a, "is_target"_a, "p_target"_a = 0.01, "miss_cost"_a = 1, "false_alarm_cost"_a = 1,
      ReleaseGil());
}

}  // namespace lingauss
