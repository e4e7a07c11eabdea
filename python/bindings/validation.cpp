#include "lingauss/validation.h"

#include <nanobind/stl/tuple.h>

#include "bindings.h"
#include "lingauss/calibrator.h"
#include "lingauss/model_file.h"
#include "lingauss/trial_lists.h"
#include "lingauss/validation_design.h"

namespace lingauss {
namespace {

void bind_validation_figures(nb::module_& module) {
  module.def("require_direction", require_direction, ReleaseGil());
  module.def("misleading_rates", [](const Evaluation& evaluation) {
    const auto [targets, nontargets] = misleading_rates(evaluation);
    return std::pair(targets, nontargets);
  });
  module.def("empirical_bounds", [](const Evaluation& evaluation) {
    const auto [low, high] = empirical_bounds(evaluation.target_scores(), evaluation.nontarget_scores());
    return std::pair(low, high);
  });
  module.def("detection_costs", [](const Evaluation& evaluation, double p_target) {
    const auto [minimum, actual] = detection_costs(evaluation, {p_target});
    return std::pair(minimum, actual);
  });
  module.def(
      "pav_map",
      [](const Evaluation& evaluation) {
        auto [lowest, highest, ratios] = pav_map(evaluation);
        return std::tuple(std::move(lowest), std::move(highest), std::move(ratios));
      },
      ReleaseGil());

  nb::class_<Identification>(module, "Identification")
      .def(nb::init<const Eigen::Ref<const Matrix>&, const Eigen::Ref<const MatrixOf<bool>>&,
                    std::span<const bool>>(),
           "scores"_a, "is_match"_a, "enrolled"_a)
      .def_prop_ro("enrolled_probes", &Identification::enrolled_probes)
      .def_prop_ro("unenrolled_probes", &Identification::unenrolled_probes)
      .def_prop_ro("depth", &Identification::depth)
      .def("rank", &Identification::rank)
      .def("threshold_at_fpir", &Identification::threshold_at_fpir)
      .def("tpir_at_fpir", &Identification::tpir_at_fpir);
}

void bind_bootstrap(nb::module_& module) {
  using Figure = SourceBootstrap::Figure;
  nb::enum_<Figure>(module, "Figure")
      .value("eer", Figure::eer)
      .value("min_dcf", Figure::min_dcf)
      .value("act_dcf", Figure::act_dcf)
      .value("cllr", Figure::cllr)
      .value("min_cllr", Figure::min_cllr)
      .value("misleading_targets", Figure::misleading_targets)
      .value("misleading_nontargets", Figure::misleading_nontargets);
  nb::class_<SourceBootstrap>(module, "SourceBootstrap")
      .def("warnings", &SourceBootstrap::warnings)
      .def("interval", [](const SourceBootstrap& self, Figure figure, double level, Index application) {
        const auto [low, high] = self.interval(figure, level, application);
        return std::pair(low, high);
      });
  module.def(
      "resample_sources",
      [](std::span<const double> scores, std::span<const bool> is_target,
         const Eigen::Ref<const TrialSides>& sources,
         const std::vector<std::tuple<double, double, double>>& applications, std::uint64_t seed,
         const Execution& execution) {
        std::vector<CostModel> costs;
        costs.reserve(applications.size());
        for (const auto& [prior, miss, false_alarm] : applications)
          costs.push_back({prior, miss, false_alarm});
        return SourceBootstrap(scores, is_target, sources, costs, seed, execution);
      },
      ReleaseGil());
}

void bind_validation_design(nb::module_& module) {
  using Design = ValidationDesign;
  using Counts = Design::Counts;
  nb::class_<Counts>(module, "ValidationCounts")
      .def_ro("sources", &Counts::sources)
      .def_ro("tested", &Counts::tested)
      .def_ro("copies", &Counts::copies)
      .def_ro("across_sessions", &Counts::across_sessions)
      .def_ro("known_sets", &Counts::known_sets)
      .def_ro("questioned_sets", &Counts::questioned_sets)
      .def_ro("known_rows", &Counts::known_rows)
      .def_ro("questioned_rows", &Counts::questioned_rows);
  nb::class_<Design>(module, "ValidationDesign")
      .def(
          "__init__",
          [](Design* self, Rows rows, std::span<const Index> labels, std::span<const Index> sessions,
             std::optional<Index> enroll_size, std::optional<Index> test_size, Index folds,
             std::uint64_t seed) {
            new (self)
                Design(rows, labels, sessions,
                       {.enroll_size = enroll_size, .test_size = test_size, .folds = folds, .seed = seed});
          },
          "rows"_a, "labels"_a, "sessions"_a.none(), "enroll_size"_a.none(), "test_size"_a.none(), "folds"_a,
          "seed"_a)
      .def_prop_ro("folds", &Design::folds)
      .def_prop_ro("counts", &Design::counts)
      .def("training_rows", [](const Design& self, Index fold) { return to_array(self.training_rows(fold)); })
      .def(
          "score",
          [](const Design& self, const std::vector<Verifier>& verifiers, Rows rows,
             const Execution& execution, Warnings& warnings) {
            auto [scores, sources] = self.score(verifiers, rows, execution, &warnings);
            return std::pair(std::move(scores), std::move(sources));
          },
          ReleaseGil());
  module.def("trials_between", [](const Keys& names, const Eigen::Ref<const TrialSides>& sides) {
    LabelledScores trials{.is_target = sides.col(0).array() == sides.col(1).array(), .sides = sides};
    trials.keys.insert_all(names);
    if (sides.size() > 0 && (sides.minCoeff() < 0 || sides.maxCoeff() >= trials.keys.size()))
      throw nb::index_error();
    return trials;
  });
}

std::optional<std::pair<double, double>> centre_and_width(const ScoreCurve& curve) {
  return curve.straight() ? std::nullopt : std::optional(std::pair(curve.centre, curve.width));
}

void bind_calibrator(nb::module_& module) {
  nb::class_<TrialFigures>(module, "TrialFigures")
      .def_ro("identities", &TrialFigures::identities)
      .def_ro("targets", &TrialFigures::targets)
      .def_ro("nontargets", &TrialFigures::nontargets)
      .def_ro("eer", &TrialFigures::eer)
      .def_ro("cllr", &TrialFigures::cllr)
      .def_ro("min_cllr", &TrialFigures::min_cllr);
  using Map = ScoreCalibration;
  nb::class_<Map>(module, "ScoreCalibration")
      .def_prop_ro("line",
                   [](const Map& self) {
                     return std::pair(self.parameters().line.slope, self.parameters().line.offset);
                   })
      .def_prop_ro("curve", [](const Map& self) { return centre_and_width(self.parameters().curve); })
      .def_prop_ro("bounds",
                   [](const Map& self) {
                     const std::optional<Bounds>& bounds = self.parameters().bounds;
                     return bounds ? std::optional(std::pair(bounds->low, bounds->high)) : std::nullopt;
                   })
      .def_prop_ro("validation", [](const Map& self) { return self.parameters().validation; });
  nb::class_<Calibrator>(module, "Calibrator")
      .def_prop_ro("columns", &Calibrator::columns)
      .def_prop_ro("systems", &Calibrator::systems)
      .def_prop_ro(
          "weights", [](const Calibrator& self) { return self.inputs().weights; }, nb::rv_policy::move)
      .def_prop_ro("calibration", &Calibrator::calibration)
      .def_prop_ro("curves",
                   [](const Calibrator& self) {
                     std::vector<std::optional<std::pair<double, double>>> curves;
                     for (const ScoreCurve& curve : self.inputs().curves)
                       curves.push_back(centre_and_width(curve));
                     return curves;
                   })
      .def("transform", &Calibrator::transform, ReleaseGil());
  module.def(
      "fit_calibrator",
      [](Rows scores, std::span<const bool> is_target, Rows quality, bool curve, bool trust_input,
         std::vector<std::string> columns, std::string options, const Execution& execution) {
        auto [model, summary] = fit_calibrator(scores, is_target, quality,
                                               {.curve = curve, .trust_input = trust_input}, execution);
        return ModelFile{.model = std::move(model),
                         .summary = std::move(summary),
                         .columns = std::move(columns),
                         .options = std::move(options)};
      },
      ReleaseGil());
}

void bind_trial_lists(nb::module_& module) {
  module.def("read_sources", read_sources, ReleaseGil());
  module.def("read_quality", read_quality, ReleaseGil());
  module.def("read_conditions", [](const LabelledScores& trials, const ListFile& list) {
    TrialConditions conditions = read_conditions(trials, list);
    return std::pair(to_texts(conditions.names), std::move(conditions.numbers));
  });
  nb::class_<LabelledMatches>(module, "LabelledMatches")
      .def_ro("scores", &LabelledMatches::scores)
      .def_ro("is_match", &LabelledMatches::is_match)
      .def_ro("enrolled", &LabelledMatches::enrolled);
  module.def("read_matches", read_matches, "matches"_a, "sources"_a, "gallery"_a.none(), "execution"_a,
             ReleaseGil());
}

}  // namespace

void bind_validation(nb::module_& module) {
  bind_validation_figures(module);
  bind_bootstrap(module);
  bind_validation_design(module);
  bind_calibrator(module);
  bind_trial_lists(module);
}

}  // namespace lingauss
