#include <nanobind/stl/tuple.h>

#include "bindings.h"
#include "cells_caster.h"
#include "lingauss/imputer.h"
#include "lingauss/mixture.h"

namespace lingauss {
namespace {

/// The two methods that every model of a table has, in one form.
template <class Table, class Model>
void bind_gap_filling(nb::class_<Model>& type) {
  type.def_prop_ro("columns", &Model::columns)
      .def(
          "impute",
          [](const Model& self, const Table& rows, bool with_deviations, const Execution& execution) {
            auto [values, deviations] = self.impute(rows, with_deviations, execution);
            return std::pair(std::move(values), std::move(deviations));
          },
          "rows"_a, "with_deviations"_a, "execution"_a, ReleaseGil())
      .def("sample_missing", &Model::sample_missing, "rows"_a, "draws"_a, "seed"_a, "first_row"_a,
           "execution"_a, ReleaseGil());
}

void bind_mixture(nb::module_& module) {
  nb::class_<Mixture> mixture(module, "Mixture");
  bind_gap_filling<Rows>(mixture);
  mixture.def_prop_ro("rank", &Mixture::rank)
      .def_prop_ro("weights", &Mixture::weights)
      .def_prop_ro("clusters", &Mixture::clusters)
      .def("log_density", &Mixture::log_density, "rows"_a, "execution"_a, ReleaseGil())
      .def("probabilities", &Mixture::probabilities, "rows"_a, "execution"_a, ReleaseGil())
      .def("sample", &Mixture::sample, "count"_a, "seed"_a, "first_row"_a, "execution"_a, ReleaseGil());
}

void bind_imputer(nb::module_& module) {
  nb::class_<ImputerValidation>(module, "ImputerValidation")
      .def_ro("cells", &ImputerValidation::cells)
      .def_ro("number_error", &ImputerValidation::number_error)
      .def_ro("category_error", &ImputerValidation::category_error)
      .def_ro("mean_error", &ImputerValidation::mean_error)
      .def_ro("mode_error", &ImputerValidation::mode_error)
      .def_ro("column_errors", &ImputerValidation::column_errors);
  nb::enum_<Warp>(module, "Warp").value("none", Warp::none).value("log", Warp::log).value("rank", Warp::rank);

  nb::class_<KeyChoice>(module, "KeyChoice")
      .def_ro("group", &KeyChoice::group)
      .def_ro("time", &KeyChoice::time);
  nb::class_<RelatedRows>(module, "RelatedRows")
      .def_ro("keys", &RelatedRows::keys)
      .def_ro("constant_columns", &RelatedRows::constant_columns)
      .def_ro("group_gain", &RelatedRows::group_gain)
      .def_ro("time_gain", &RelatedRows::time_gain);
  nb::class_<DetectionCurve>(module, "DetectionCurve")
      .def_ro("centre", &DetectionCurve::centre)
      .def_ro("width", &DetectionCurve::width)
      .def_ro("chance", &DetectionCurve::chance)
      .def_ro("rank_correlation", &DetectionCurve::rank_correlation);
  nb::class_<ImputerCurve>(module, "ImputerCurve")
      .def_ro("columns", &ImputerCurve::columns)
      .def_ro("shape", &ImputerCurve::shape)
      .def_ro("takes_logarithms", &ImputerCurve::takes_logarithms);

  nb::class_<Imputer> imputer(module, "Imputer");
  bind_gap_filling<Cells>(imputer);
  imputer
      .def_prop_ro("related",
                   [](const Imputer& self) -> const RelatedRows& { return self.parameters().related; })
      .def_prop_ro("curve",
                   [](const Imputer& self) -> const ImputerCurve& { return self.parameters().curve; });
  imputer.def_prop_ro("validation", [](const Imputer& self) { return self.parameters().validation; })
      .def_prop_ro("indicated_columns",
                   [](const Imputer& self) { return self.parameters().indicated_columns; })
      .def_prop_ro(
          "tree_weight",
          [](const Imputer& self) {
            const Vector& weights = self.parameters().boosting.weights;
            return weights.size() > 0 ? weights.mean() : 0;
          },
          "The boosted trees' mean share of a fill.")
      .def_prop_ro(
          "members",
          [](const Imputer& self) {
            std::vector<std::tuple<double, Warp, Index, double>> members;
            for (const ImputerMember& member : self.parameters().members) {
              members.emplace_back(member.weight, self.parameters().codings[member.coding].warp,
                                   member.cluster_rows.size(), member.shrinkage);
            }
            return members;
          },
          "Each one's weight, warp, clusters and shrinkage.")
      .def(
          "interval",
          [](const Imputer& self, const Cells& rows, double level, const Execution& execution) {
            auto [low, high] = self.interval(rows, level, execution);
            return std::pair(std::move(low), std::move(high));
          },
          "rows"_a, "level"_a, "execution"_a, ReleaseGil())
      .def(
          "outliers",
          [](const Imputer& self, const Cells& rows, Warnings& warnings) {
            std::vector<std::pair<Index, Index>> cells;
            for (const auto [row, column] : self.outliers(rows, &warnings)) cells.emplace_back(row, column);
            return cells;
          },
          "rows"_a, "warnings"_a, ReleaseGil());
}

}  // namespace

void bind_filling(nb::module_& module) {
  bind_mixture(module);
  bind_imputer(module);
}

}  // namespace lingauss
